"""Online bagging: a matrix of Poisson weights, and members that learn by it."""
