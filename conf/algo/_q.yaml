# @package _global_
# The keys of every algorithm that acts on action values.
defaults: [_off_policy, _self_]
algo:
  batch_size: 64
  random_steps: 0
  train_every: 4
  target_every: 500
  tau: 1.0
  dueling: false  # split Q into a state value and advantages
  selector: epsilon_greedy  # how it acts in training: greedy, epsilon_greedy or softmax
  epsilon: linear:1:0.05:0.1  # the chance of a random action
  temperature: 1.0  # of the softmax over Q; may be a schedule
  eval_selector: null  # how it acts in evaluation; null is greedy, or epsilon_greedy where eval.greedy is false
  eval_epsilon: 0.01  # epsilon in evaluation
  eval_temperature: 1.0  # the temperature in evaluation
optimizer:
  max_grad_norm: 10
