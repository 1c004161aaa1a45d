# Atari Ms. Pac-Man.
defaults: [atari, _self_]
name: ms_pacman
game: ms_pacman
