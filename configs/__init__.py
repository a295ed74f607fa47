"""Hydra config groups, installed as `dpmm.configs`."""
