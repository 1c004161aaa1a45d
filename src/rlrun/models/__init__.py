"""Networks: the torsos that the `model` group chooses, and the policies that algorithms build on them."""
