"""Released names that have since changed, each with today's. `rlrun.aliasing` keeps the old ones working."""

# A package takes its modules along.
MODULES = {
    "rlrun.config.tuning": "rlrun.config.presets",
    "rlrun.dials": "rlrun.schedules",
    "rlrun.envs.player": "rlrun.envs.runner",
    "rlrun.envs.quirks": "rlrun.envs.workarounds",
    "rlrun.run.config": "rlrun.config",
    "rlrun.run.continuation": "rlrun.run.resume",
    "rlrun.run.cores": "rlrun.system.cores",
    "rlrun.run.curve": "rlrun.tracking.curve",
    "rlrun.run.fit": "rlrun.config.compatibility",
    "rlrun.run.folder": "rlrun.storage.folder",
    "rlrun.run.keepsakes": "rlrun.run.callbacks.final_artifacts",
    "rlrun.run.logs": "rlrun.system.logs",
    "rlrun.run.metric_rows": "rlrun.storage.metric_rows",
    "rlrun.run.mlflow_model": "rlrun.tracking.mlflow_model",
    "rlrun.run.pictures": "rlrun.run.callbacks.pictures",
    "rlrun.run.process": "rlrun.system.process",
    "rlrun.run.progress": "rlrun.run.callbacks.progress",
    "rlrun.run.provenance": "rlrun.storage.provenance",
    "rlrun.run.recorder": "rlrun.run.callbacks.recorder",
    "rlrun.run.registry": "rlrun.config.registry",
    "rlrun.run.tracking": "rlrun.tracking",
    "rlrun.training.actor": "rlrun.training.policy_runner",
    "rlrun.training.evaluator": "rlrun.training.policy_evaluator",
    "rlrun.training.scoring": "rlrun.training.best_policy",
    "rlrun.training.tally": "rlrun.training.stats",
}

# These had a `main(args)`, which is now `rlrun.cli.parser.run_command(name, args)`.
COMMAND_MODULES = [
    f"rlrun.cli.{name}"
    for name in ("check", "compare", "eval", "export", "list", "play", "resume", "sync", "train", "tune", "ui")
]

# The rest is by today's module. A name that has moved to another module gives its whole path.
NAMES = {
    "rlrun.algorithms.a2c": {"A2CDescent": "A2C"},
    "rlrun.algorithms.off_policy": {"Batch": "ReplayBatch"},
    "rlrun.algorithms.value_based": {"td_error": "rlrun.ops.losses.td_error"},
    "rlrun.config.yaml_files": {
        "YamlFolder": "rlrun.config.hydra_adapter.YamlFolder",
        "parse": "rlrun.config.hydra_adapter.parse_yaml",
    },
    "rlrun.deploy.graph": {"torch_dtype": "rlrun.ops.encoding.torch_dtype"},
    "rlrun.envs.runner": {"Player": "EnvRunner"},
    "rlrun.envs.workarounds": {"forgetter": "pre_reset_hook"},
    "rlrun.interfaces": {"run_as_written": "eager"},
    "rlrun.kernels.decompositions.layers": {
        name: f"rlrun.kernels.decompositions.normalization.{name}" for name in ("layer_norm", "layer_norm_backward")
    },
    "rlrun.models.cnn": {"Shortcut": "ConvFastPath"},
    "rlrun.replay.uniform": {"Draw": "Sample"},
    "rlrun.reports.runs": {"Run": "StoredRun"},
    "rlrun.rollout": {"Endings": "FinalObs"},
    "rlrun.run.callbacks.final_artifacts": {"Keepsakes": "FinalArtifacts"},
    "rlrun.run.resume": {"versions": "rlrun.run.conditions.versions"},
    "rlrun.schedules": {"Dials": "Schedules"},
    "rlrun.sweeps.cluster": {"Queue": "rlrun.sweeps.slurm.SlurmQueue"},
    "rlrun.system.process": {"import_from": "rlrun.storage.imports.import_from"},
    "rlrun.tracking.metric_feed": {"Point": "MetricPoint"},
    "rlrun.tracking.sweep": {name: f"rlrun.storage.sweep_file.{name}" for name in ("SWEEP_FILE", "holds_sweep")},
    "rlrun.training.best_policy": {"Scoring": "BestPolicyTracker"},
    "rlrun.training.policy_evaluator": {
        "Evaluator": "PolicyEvaluator",
        "Judge": "rlrun.training.evaluation.Evaluator",
        "Result": "rlrun.training.evaluation.EvaluationResult",
    },
    "rlrun.training.policy_runner": {"Actor": "PolicyRunner"},
    "rlrun.training.stats": {"Tally": "RunStats"},
}

_SCHEDULES, _SAMPLE, _BEHAVIOR = {"dials": "schedules"}, {"draw": "sample"}, {"player": "behavior_policy"}
_FINAL_OBS, _LAST_OBS = {"endings": "final_obs"}, {"last_obs": "final_obs"}
_CONV_FAST_PATH, _PREPARE = {"conv_shortcut": "conv_fast_path"}, {"settle": "prepare_for_eval"}
_NEGATED = {"is_predictor": "score_is_negated"}

# Methods and attributes, by class. Subclasses get them too.
MEMBERS = {
    "rlrun.algorithms.base": {"Algorithm": _PREPARE, "Context": _SCHEDULES},
    "rlrun.envs.base": {"Step": _LAST_OBS},
    "rlrun.interfaces": {"Learner": _PREPARE, "Policy": {"draw_noise": "sample_noise"}},
    "rlrun.models.cnn": {"ImageTower": {"shortcut": "fast_path"}},
    "rlrun.models.factory": {"Model": _CONV_FAST_PATH},
    "rlrun.models.q_networks": {"Target": {"follow": "soft_update"}},
    "rlrun.replay.finished_steps": {"FinishedSteps": _SAMPLE | {"can_draw": "can_sample"}},
    "rlrun.replay.prioritized": {"PrioritizedReplay": _SCHEDULES},
    "rlrun.replay.uniform": {"UniformReplay": _SAMPLE},
    "rlrun.reports.comparison": {"Comparison": {"is_of_predictors": "scores_are_negated"}},
    "rlrun.reports.runs": {"StoredRun": _NEGATED},
    "rlrun.rollout": {"Rollout": _FINAL_OBS},
    "rlrun.training.collector": {"Collector": {"actor": "policy_runner"}},
    "rlrun.training.held_out": {"HeldOutEvaluator": _BEHAVIOR},
    "rlrun.training.trainer": {"Trainer": {"scoring": "best_policy", "tally": "stats"}},
}

# Keyword arguments, by function.
ARGUMENTS = {
    "rlrun.algorithms.base": {"Context.__init__": _SCHEDULES},
    "rlrun.algorithms.dqn": {"DQN.update_inputs": _SAMPLE},
    "rlrun.algorithms.off_policy": {"OffPolicyAlgorithm.update_inputs": _SAMPLE},
    "rlrun.algorithms.qac": {"QAC.update_inputs": _SAMPLE},
    "rlrun.algorithms.sac": {"SAC.update_inputs": _SAMPLE},
    "rlrun.algorithms.sarsa": {"SARSA.update_inputs": _SAMPLE},
    "rlrun.algorithms.td3": {"TD3.update_inputs": _SAMPLE},
    "rlrun.envs.base": {"Step.__new__": _LAST_OBS, "Step._replace": _LAST_OBS},
    "rlrun.models.factory": {"Model.__init__": _CONV_FAST_PATH},
    "rlrun.optim.optimizer": {"Optimizer.__init__": _SCHEDULES},
    "rlrun.replay.prioritized": {"PrioritizedReplay.__init__": _SCHEDULES, "PrioritizedReplay.update": _SAMPLE},
    "rlrun.replay.uniform": {
        "UniformReplay.__init__": _SCHEDULES,
        **{f"UniformReplay.{method}": _SAMPLE for method in ("transitions", "update", "windows")},
    },
    "rlrun.reports.runs": {"StoredRun.__init__": _NEGATED},
    "rlrun.rollout": {"Rollout.__init__": _FINAL_OBS},
    "rlrun.run.build": {"build_evaluator": _BEHAVIOR, "build_trainer": _BEHAVIOR},
    "rlrun.training.held_out": {"HeldOutEvaluator.__init__": _BEHAVIOR},
}
