/* How the clients of a torture run write down their grants. */
#include "tests/torture/record.h"

void record_grant(struct world *world, int client, const struct plan *plan, const struct receipt *receipt,
                  struct hold *holds[PLAN_NAMES_MAX]) {
    static struct hold unrecorded[PLAN_NAMES_MAX];
    struct ledger *ledger = world->ledger;
    for (int i = 0; i < plan->name_count; i++) {
        size_t place = ledger->hold_count++;
        if (place >= HOLDS_MAX && !world->soaking)
            rig_fail("the history is full");
        holds[i] = world->soaking ? &unrecorded[i] : &ledger->holds[place];
        *holds[i] = (struct hold){.asked = receipt->asked,
                                  .deadline = receipt->deadline,
                                  .released = NEVER,
                                  .downgraded = NEVER,
                                  .told = NEVER,
                                  .kept_until = plan->keep ? receipt->asked + plan->keep : 0,
                                  .token = receipt->tokens[i],
                                  .name = plan->names[i],
                                  .client = (uint8_t)client,
                                  .host = (uint8_t)(client % HOSTS),
                                  .mode = (uint8_t)plan->mode,
                                  .limit = (uint8_t)plan->limit,
                                  .fixed = plan->lease != 0,
                                  .resumable = receipt->resumable};
        atomic_signal_fence(memory_order_seq_cst); /* we may be killed between any two stores */
        holds[i]->granted = receipt->granted;
    }
    ledger->served[client % HOSTS] = receipt->asked;
}
