defaults:
  - _self_
  - dataset: faithful
  - prior: auto
  - process: dirichlet
  - sampler: auto
  - experiment: null

alpha: learn # a number, or learn
alpha_prior: { kind: Gamma, shape: 1, rate: 4 } # for alpha=learn

# Arguments of dpmm.sample. If draws, warmup and thin are all null, pilot stages decide them.
seed: 0
draws: null
warmup: null
thin: null
max_seconds: null # of sampling, for the main fit
chains: 4
threads: null
column_types: null # such as {site: categorical}, or one type for all; the other columns' are inferred
resolution: null
bounds: null # such as {dose: [0, null]}; the limits of other columns are detected
point_masses: null # such as {income: [-999]}; likewise
sample_weight: null # the name of a column of whole-number frequencies, or a list of them
checkpoint_seconds: 10

# Arguments of Posterior.partition, which the labels, metrics and figures follow.
partition:
  n_clusters: null # by default, estimated
  merge: true # false keeps each well-supported component as a cluster

holdout: 0.2 # the fraction of rows held out of a second fit, for the held-out log density; 0 disables it
loo: true # whether to estimate the leave-one-out density
figures: true
quick: false # short chains, for a smoke test
overwrite: false # whether to replace an earlier, different run in the output directory
study: null

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${random_hex:4}
  sweep:
    dir: ${hydra.run.dir}
    subdir: ${job_directory:${hydra.job.override_dirname}}
  job:
    config:
      override_dirname:
        exclude_keys: [threads, figures, checkpoint_seconds, overwrite]
  help:
    app_name: dpmm
    header: |
      dpmm fits a Dirichlet process mixture, and saves its metrics and figures.

        dpmm dataset=iris prior=independent alpha=0.5 seed=1
        dpmm dataset=file dataset.path=mine.csv dataset.label=species hydra.run.dir=out
        dpmm -m alpha=0.1,1,10 seed=0,1,2
        dpmm experiment=galaxies
