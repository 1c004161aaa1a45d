# Adam.
defaults: [_common, _self_]
name: adam
lr: 3e-4
beta1: 0.9  # decay of the gradient's running mean
beta2: 0.999  # decay of its running square
eps: 1e-8  # added to the denominator, for stability
