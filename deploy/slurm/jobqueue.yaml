# Site settings for the workers' jobs. Copy this file to ~/.config/dask/ and fill in what your site needs.
jobqueue:
  slurm:
    queue: null # the SLURM partition
    account: null
    walltime: "04:00:00" # a worker leaves shortly before it, and is replaced
    interface: null # the fast network, such as ib0
    local-directory: null # a node's own disk, for what spills; the default is its temporary folder
    log-directory: dbicl-logs
    job-script-prologue: [] # lines to run first, such as "module load python"
