"""A made-up patient for the demo and the tests, drawn from analytic shapes and noise."""
