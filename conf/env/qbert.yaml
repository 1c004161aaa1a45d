# Atari Q*bert.
defaults: [atari, _self_]
name: qbert
game: qbert
