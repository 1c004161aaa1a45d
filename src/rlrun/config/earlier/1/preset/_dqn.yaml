# There were no general defaults yet.
{}
