# A layer-normalised LSTM on what auto would choose.
defaults: [lstm, _self_]
name: lnlstm
