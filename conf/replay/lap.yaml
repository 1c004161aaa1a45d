# Loss-adjusted priorities, for TD7: errors below a floor count alike, and there are no importance weights.
defaults: [prioritized, _self_]
name: lap
alpha: 0.4
floor: 1.0  # smaller errors count as this, which is where the Huber loss turns linear
beta: 0.0
refresh_every: 250  # updates between recomputations of the largest priority, which new steps get
