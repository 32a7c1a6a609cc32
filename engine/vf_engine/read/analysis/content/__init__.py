"""What is known of episodes only by reading their messages, tasks or `info`."""
