# Two CPU ranks, on the code path of several GPUs.
gpus: 0
cpu_ranks: 2
