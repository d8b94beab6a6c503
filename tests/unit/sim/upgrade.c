/* Upgrades a pretend host: its core is saved, freed, and loaded into a new one. */
#include "daemon/core/model.h"
#include "daemon/core/snapshot.h"
#include "tests/unit/sim/actor.h"

#include <check.h>

void site_upgrade(struct site *site) {
    world_trace(site, "upgrades");
    struct tape saved = {0};
    core_tidy(site->core, site_now(site));
    core_save(site->core, &saved, site_now(site));

    struct actor *actors[64];
    size_t count = 0;
    struct client *client;
    LIST_FOREACH (client, &site->core->clients, link)
        actors[count++] = client->conn;
    site_replace_core(site);
    while (count--)
        actors[count]->client = core_connect(site->core, &(struct peer){0}, actors[count]);

    struct tape tape = {.source = saved.written, .size = saved.position};
    core_load(site->core, &tape, site_now(site));
    if (saved.failed || tape.failed || tape.position != tape.size)
        ck_abort_msg("a core's state is refused near byte %zu", tape.position);
    core_set_listening(site->core, true, site_now(site));
    free(saved.written);
}
