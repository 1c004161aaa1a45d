# The keys of every optimizer.
name: ???
lr: ???  # the learning rate; may be a schedule, such as linear:3e-4:0
max_grad_norm: null  # gradients with a larger norm are scaled down to this
weight_decay: 0.0  # the strength of the pull of each weight toward 0
actor: {}  # overrides for a separate actor, such as optimizer.actor.lr=3e-4
critic: {}  # for a separate critic
temperature: {}  # for SAC's temperature
