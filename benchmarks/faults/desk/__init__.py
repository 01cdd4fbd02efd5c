"""A support desk: customers write to one mailbox, and a colleague and ten agent workers answer them."""
