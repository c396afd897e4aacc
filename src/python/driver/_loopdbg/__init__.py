"""The part of loopdbg that lives in the user's interpreter. It resumes, observes and reports."""
