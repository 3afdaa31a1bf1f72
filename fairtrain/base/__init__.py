"""What the learners share: their base classes, the sweep protocol, and meeting a bound."""
