# One array task per job. A task that times out is requeued, and resumes from its checkpoint.
defaults:
  - submitit_slurm
cpus_per_task: 4
mem_gb: 4
timeout_min: 120
max_num_timeout: 10
array_parallelism: 64
