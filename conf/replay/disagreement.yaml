# For a DQN ensemble: samples steps in proportion to the members' disagreement, with importance weights.
defaults: [prioritized, _self_]
name: disagreement
