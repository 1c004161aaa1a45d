# @package _global_
# Soft Actor-Critic. Discrete or bounded continuous actions.
defaults: [_off_policy, _self_]
algo:
  name: sac
  critics: 2  # values are the least of theirs
  temperature: 1.0  # alpha, the weight of entropy: its start if tuned
  tune_temperature: true  # move alpha to keep the entropy at its target
  target_entropy: null  # default: minus the action's size or, if discrete, the share below
  target_entropy_share: 0.5  # of a uniform policy's entropy
  sde: false  # continuous actions: explore with gSDE, whose noise is a function of the state
  sde_steps: null  # with sde: steps for which each env keeps that function; null is a rollout, and at least 8
  log_std_init: -3.0  # with sde: the log of the starting noise that each of the actor's features adds
  policy_delay: 1  # updates of the critics per update of the actor and the temperature
  actor_value: min  # what the actor ascends: the min of the critics' values, or their mean
  critic_dropout: 0.0  # the dropout rate after each of the critics' hidden layers, in the targets too
