# An LSTM on what auto would choose.
defaults: [auto, _self_]
name: lstm
memory: 128  # LSTM units
readout: []  # widths of dense layers after the LSTM
