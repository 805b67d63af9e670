# Where trials run. No stage depends on these, so changing them reruns nothing.
runner:
  workers: -1       # processes on this machine; -1 is one per core
  scheduler: null   # or the address of a Dask scheduler
