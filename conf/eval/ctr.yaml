mode: ctr
