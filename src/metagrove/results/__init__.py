"""What an analysis finds, as typed classes. results.json and its schema follow from them."""
