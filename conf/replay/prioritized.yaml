# Samples steps in proportion to their TD error, with importance weights.
defaults: [uniform, _self_]
name: prioritized
alpha: 0.6  # the exponent on priorities; 0 is uniform
floor: 1e-6  # added to each error, so that every step can be sampled
beta: linear:0.4:1  # how much of the bias the importance weights undo; may be a schedule
