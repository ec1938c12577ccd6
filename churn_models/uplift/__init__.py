"""The effect of a contact on each customer, learned from a randomised experiment."""
