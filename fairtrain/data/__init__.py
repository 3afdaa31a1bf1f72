"""From the user's X, labels, weights and groups to one ``Sample``, and blocks of its rows."""
