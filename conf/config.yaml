defaults:
  - _self_
  # An algorithm or an experiment can only choose among the groups that are listed before it.
  - model: auto
  - optimizer: adam
  - replay: none
  - algo: ppo
  - env: cartpole
  - experiment: null

seed: 0  # fixes the whole run; different seeds share no random stream
steps: 1M  # agent steps summed over all envs; every schedule runs over this budget
preset: auto  # tuned settings: those for the algo and env (or its family), or a name; none is the general defaults, plain not even those
run_dir: null  # default: a new folder under runs/
resume: never  # auto continues the run in run_dir, if it has this same config
init_from: null  # a run whose weights and normalisers start this one; its env and model are the defaults
data: null  # a Minari data set's id or folder, or a run with a replay, to learn from; its env is the default
jobs: auto  # how many jobs of a sweep run at once
device: auto  # auto, cpu, cuda or cuda:N
threads: auto  # CPU threads for the networks and the emulator
fast: true  # false runs every step as plain PyTorch
precision: float32  # bf16 computes the networks' torsos in bfloat16; the weights stay float32
processes: 1  # how many processes train the run together; they share out its envs, batches and replay
callbacks: []  # your own: my_module.MyCallback, or {_target_: my_module.MyCallback, argument: 1}

stop:  # end earlier, leaving the schedules as they are
  steps: null  # at this many agent steps
  episodes: null  # at this many training episodes (on Atari, whole games)
  minutes: null  # after this long in this process
  reward: null  # the mean return of the last 100 training episodes, once there are 10

eval:
  every: auto  # steps between evaluations; auto is a tenth of the run, 0 the end only
  episodes: 10  # 0 never evaluates
  max_steps: null  # cuts an episode; default: the env's time limit, else 10,000
  greedy: auto  # auto is true, except on Atari, where actions are sampled
  both: false  # also log the other of the greedy and the exploring evaluation
  num_envs: 1  # envs that are evaluated at once; the returns do not depend on it
  batched: false  # the policy acts on all of those envs in one call: faster, but rounding may then change the returns
  best_by: eval_return  # what chooses the best policy; train_return is the mean of the last 100 training episodes

checkpoint:
  every: 0  # steps between checkpoints; 0 goes by time alone
  minutes: 5  # the longest time between checkpoints
  keep: 2  # how many to keep, besides the last and the best policy
  policies_every: 0  # steps between copies of the policy alone, which are all kept; 0 keeps none

log:
  every: auto  # steps between rows of metrics; auto is a 200th of the run, at most 2048
  video: false  # at the end, record an episode as artifacts/video.mp4
  video_every: 0  # steps between videos along the way, in artifacts/videos; 0 records none
  model: false  # at the end, save the policy in artifacts/model, and list it in the Models tab of MLflow

tracking:
  uri: null  # default: MLFLOW_TRACKING_URI, else mlflow.db in this folder; none turns MLflow off
  experiment: null  # MLflow's experiment; default: MLFLOW_EXPERIMENT_NAME or MLFLOW_EXPERIMENT_ID, else rlrun
  run_name: null  # default: algo-env-seed
  tags: {}  # for MLflow, such as tracking.tags.paper=dqn
  tensorboard: false  # also write the metrics for TensorBoard, in the run's folder
  wandb: false  # also send the metrics to Weights & Biases
