"""Playing an env that is written on `vf_engine`."""
