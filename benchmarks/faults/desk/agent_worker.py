"""One agent worker: the support desk recipe, with pauses in place of the model.

It prints each step as it begins, so that the run can kill it there. It imports only the client, so that it
starts quickly.
"""

import os
import random
import sys
import time
import uuid

from mailward_client import Claim, Mailward

LEASE_SECONDS = 15


def main() -> None:
    url, seed = sys.argv[1:]
    choices = random.Random(seed)

    def answer(run: Mailward, claim: Claim) -> None:
        mail_id = claim["message_id"]
        print("claimed", mail_id)
        try:
            read = run.tools.read_thread(id=mail_id)
            if "error" in read:
                return
            print("writing", read["thread"]["people"][0])
            time.sleep(choices.uniform(0.3, 2))
            print("replying")
            # A model words each answer anew, so Mailward cannot take a second one for a repeated call.
            if "error" in run.tools.reply_email(id=mail_id, body_text=f"Your ticket is {uuid.uuid4()}."):
                return
            print("replied")
            time.sleep(0.2)
            print("closing")
            run.tools.update_thread(id=mail_id, status="done")
        finally:
            print("finished")

    print("started")
    Mailward(url, os.environ["DESK_KEY"]).handle_claims(answer, lease_seconds=LEASE_SECONDS)


if __name__ == "__main__":
    main()
