mode: full
