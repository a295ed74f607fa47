hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: sweep-1
    subdir: ${job_folder:${hydra.job.override_dirname}}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: dpmm
    header: "dpmm fits a Dirichlet process Gaussian mixture, and saves its metrics\
      \ and figures.\n\n  dpmm dataset=iris prior=independent alpha=0.5 seed=1\n \
      \ dpmm dataset=file dataset.path=mine.csv dataset.label=species hydra.run.dir=out\n\
      \  dpmm -m alpha=0.1,1,10 seed=0,1,2\n  dpmm experiment=galaxies\n"
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: '${hydra.help.header}

      == Configuration groups ==

      Compose your configuration from those groups (group=option)


      $APP_CONFIG_GROUPS


      == Config ==

      Override anything in the config (foo.bar=value)


      $CONFIG


      ${hydra.help.footer}

      '
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    root:
      level: ERROR
    disable_existing_loggers: true
  job_logging:
    version: 1
    root:
      level: ERROR
    disable_existing_loggers: true
  env: {}
  mode: MULTIRUN
  searchpath: []
  callbacks:
    sweep:
      _target_: dpmm.experiments.sweeps.SweepStart
  output_subdir: .hydra
  overrides:
    hydra:
    - hydra.sweep.dir=sweep-1
    - hydra.mode=MULTIRUN
    task:
    - dataset=neal
    - alpha=-1,1
    - seed=0,1
    - draws=10
    - chains=2
    - figures=false
  job:
    name: cli
    chdir: false
    override_dirname: alpha=-1,1,chains=2,dataset=neal,draws=10,seed=0,1
    id: ???
    num: ???
    config_name: config
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys:
        - threads
        - figures
        - checkpoint_seconds
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: .
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: dpmm.configs
      schema: pkg
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: ???
    choices:
      experiment: null
      sampler: auto
      process: dirichlet
      prior: auto
      dataset: neal
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: disabled
      hydra/hydra_logging: disabled
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
alpha: learn
alpha_prior:
  kind: Gamma
  shape: 1
  rate: 4
seed: 0
draws: 10
warmup: null
thin: null
chains: 2
threads: null
resolution: null
checkpoint_seconds: 10
holdout: 0.2
loo: true
figures: false
quick: false
study: null
dataset:
  name: neal
prior:
  kind: null
process:
  kind: DirichletProcess
sampler:
  kind: null
