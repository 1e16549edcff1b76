"""One file per algorithm. Solvers know nothing of Ray, threads, clocks or the console."""
