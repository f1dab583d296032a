"""When and how calls run: values, the tape, the queue, the tiers and the policy that picks one."""
