# @package _global_
# Proximal Policy Optimization. Any action space; can be recurrent.
algo:
  name: ppo
  _target_: null  # your own subclass, such as my_ppo.MyPPO
  gamma: 0.99  # the discount
  gae_lambda: 0.95  # 0 trusts the critic after one step, 1 never does
  rollout_steps: 2048  # steps per env per rollout; auto is 512 with convolutions, else 2048
  batch_size: 64  # steps per minibatch
  epochs: 10  # passes over each rollout; auto is 4 with convolutions, else 10
  critic_epochs: null  # a separate critic's own number of passes
  clip: 0.2  # how far the probability ratio may usefully move from 1; may be a schedule
  value_clip: null  # the same for the value's change; may be a schedule
  target_kl: null  # the actor's passes end once its KL from the acting policy exceeds this
  entropy_coef: 0.0  # weight of the entropy bonus; may be a schedule
  value_coef: 0.5  # weight of the critic's mean squared error
  normalize_advantages: true  # standardise the advantages in each minibatch
  shared: false  # whether actor and critic share a torso
  log_std_init: 0.0  # continuous actions: the starting noise, where the bounds are -1 and 1
  sde: false  # continuous actions: explore with gSDE, whose noise is a function of the state
  sde_steps: 4  # with sde: steps for which each env keeps that function; null is a rollout, and at least 8
  default_model: {hidden: [64, 64], activation: tanh, init: orthogonal}  # used for model keys that say auto
optimizer:
  max_grad_norm: 0.5
