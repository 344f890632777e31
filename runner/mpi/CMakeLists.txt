# ingot-run-mpi
