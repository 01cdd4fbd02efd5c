"""`make faults`: checks that no mail is lost or sent twice when processes and servers die."""
