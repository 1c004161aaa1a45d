# Stochastic gradient descent, with momentum as an option.
defaults: [_common, _self_]
name: sgd
lr: 1e-2
momentum: 0.0  # decay of the momentum buffer; 0 is none
