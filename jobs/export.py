"""`churn export`: the contact list, as a file."""
