# RMSprop.
defaults: [_common, _self_]
name: rmsprop
lr: 7e-4
alpha: 0.99  # decay of the gradient's running square
eps: 1e-5  # added to the denominator, for stability
momentum: 0.0  # decay of the momentum buffer; 0 is none
centered: false  # divide by the gradient's deviation instead of its root mean square
tensorflow_style: false  # start the running square at 1, and add eps under the root
