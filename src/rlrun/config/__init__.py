"""Turns overrides and YAML files into validated settings, without importing torch.

An override such as `algo.gamma=0.9` passes through five stages. `Composer` in compose.py runs the first three, for a
new run and for a saved config alike.

1. Parse (parse.py): split the command line into group choices and value overrides. overrides.py has the syntax.
2. Compose (compose.py): merge the files that the choices select (library.py, env_ids.py, presets.py) or a run's saved
   config (saved_config.py), apply the overrides, and fill in the `${...}` references (interpolation.py).
3. Validate (validation.py): turn the dict into `RunSettings`. registry.py and own_settings.py supply each group's
   settings class, pairings.py checks the groups against each other, and hydra_keys.py checks the keys under `hydra`.
4. Resolve (run/resolve.py): replace each `auto`, once compatibility.py has checked the env's spaces.
5. Build (run/build.py): make the model, the algorithm and the trainer.

Until it is validated, a config is a nested dict (trees.py, references.py). yaml_files.py and yaml_scalars.py read and
write it. hydra_adapter.py is the only module of rlrun that imports Hydra.
"""
