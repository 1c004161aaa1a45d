# A shop that pays for each delivery.
defaults: [_common, _self_]
id: my_envs:Inventory-v0
kwargs: {shelves: 8}
wrappers:
  - {_target_: my_envs.DeliveryFee, fee: 0.2}
info_keys: [lost_sales]
