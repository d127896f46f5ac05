mode: sampled
