-- Decides who is next for a name, and tells the hosts that need to know. Needs record.lua.
--
-- The host that sent the batch, `me`, is told of its own operation's name in the result, not by hints.

local GRANTS_MAX = 32 -- in one go; the next host is woken to go on
local CLOCK_NOISE = 1000 -- by which two estimates of one arrival may differ
local orphans_due = NEVER
local abandoned = {} -- a name and a description for each hold that a dead host has left, for the history

-- How many more of this kind fit beside so many of the places held.
local function room(record, count, want)
    if count > 0 and (want.mode == MODE_EXCLUSIVE or want.mode ~= record.mode or want.limit ~= record.limit) then
        return 0
    end
    return want.mode == MODE_SHARED and NEVER or math.max(math.max(want.limit, 1) - count, 0)
end

local function other_limit(record, want)
    return want.mode == MODE_SEMAPHORE and record.mode == MODE_SEMAPHORE and want.limit ~= record.limit
end

-- Leaves only the keeps of an entry that is not live. If its session is, that has written back all that it has.
local function entry_retire(record, entry)
    local description = entry.count > 0 and entry.epoch ~= 0 and not live_session(entry.id) and
        (entry.description or record.lone == nil and get('d:' .. entry.id .. ':' .. record.name))
    if description then
        abandoned[#abandoned + 1], abandoned[#abandoned + 2] = record.name, description
    end
    want_remove(record, entry)
    hold_remove(record, entry)
    record.holders = ids_without(record.holders, entry.id)
    if not live_session(entry.id) then
        local count, due = keeps_left(entry)
        entry.epoch, entry.strict, entry.ttl, orphans_due = 0, 1, 0, math.min(orphans_due, due)
        hold_add(record, entry, count)
    end
end

-- Takes out the holds that have ended. A TTL counts as over only with `proof`. Returns a hold that needs more.
local function holders_expire(record, proof)
    local holders, overdue = record.holders, nil
    for index = 1, ids_count(holders) do
        local entry = entry_of(record, ids_at(holders, index))
        if not entry_is_live(entry) then
            if entry.epoch ~= 0 or entry_due(entry) == NEVER or keeps_left(entry) ~= entry.count then
                entry_retire(record, entry)
            end
        elseif entry_due(entry) <= clock then
            if proof and proof.proof_stamp >= entry.stamp and proof.proof_age >= ttl_proof_age(entry) then
                hold_remove(record, entry)
            elseif not overdue or entry.stamp < overdue.stamp then
                overdue = entry
            end
        end
    end
    local due, record_epoch = record.due, record.epoch
    record.count, record.lazy, record.due, record.epoch = 0, 0, NEVER, epoch
    for index = 1, ids_count(record.holders) do
        totals_add(record, entry_of(record, ids_at(record.holders, index)))
    end
    record.changed = record.changed or record.due ~= due or record_epoch ~= epoch
    return overdue
end

local function first_waiter(record)
    while record.queue ~= '' do
        local entry = entry_of(record, ids_at(record.queue, 1))
        if entry.want and (marker.in_roll_call or entry_is_live(entry)) then
            return entry
        end
        entry_retire(record, entry)
    end
end

-- When the first waiter arrived that is not of this session, or 0.
local function rival_of(record, id)
    local index = ids_at(record.queue, 1) == id and 2 or 1
    return index <= ids_count(record.queue) and arrival_at(record, index) or 0
end

-- Gives the first in the queue some places. What is left of its want goes back in by the next one's arrival.
local function waiter_grant(record, entry, free)
    local want, held = entry.want, entry.count
    local all_fit = want.mode == MODE_SHARED or record.wanted <= free or #record.queue == SESSION_LENGTH
    local count = all_fit and math.min(want.count, free) or 1
    want_remove(record, entry)
    hold_remove(record, entry)
    if held == 0 then
        entry.lease_id, entry.mode, entry.limit, entry.keeps = clock, want.mode, want.limit, ''
    end
    if entry.id ~= record.sender then
        entry.ttl, entry.strict = 0, held > 0 and entry.strict or 0
    end
    hold_add(record, entry, want.mode == MODE_SHARED and 1 or held + count)
    entry.granted = (entry.granted or 0) + count

    local left, gap, gaps = want.count - count, match(want.gaps, '^(%d+),(.*)')
    if left > 0 and count == 1 and gap then
        want.count, want.arrival, want.gaps = left, want.arrival + gap, gaps
    elseif left > 0 or want.next_kind > 0 then
        want.count, want.arrival = 0, left > 0 and want.arrival or want.next_kind
    else
        return
    end
    want.waiter_id = 0
    want_add(record, entry, want)
end

-- Returns those who got places, and whether more could.
local function record_serve(record)
    local served = {}
    for _ = 1, GRANTS_MAX do
        local entry = first_waiter(record)
        local free = entry and entry.want.count > 0 and room(record, record.count, entry.want) or 0
        if free == 0 then
            return served, false
        end
        served[#served + 1] = not entry.granted and entry or nil
        waiter_grant(record, entry, free)
    end
    return served, true
end

-- True if the first waiter cannot wait for long, and only leases that may be idle are in its way.
local function needs_answer(record, first)
    local want, strict = first.want, record.count - record.lazy
    return record.lazy > 0 and (want.no_wait == 1 or other_limit(record, want)) and room(record, strict, want) > 0
end

-- Tells holders that somebody waits, so that they give up idle places and keep to the order.
local function holders_recall(record, first, urgent)
    local count, arrival = ids_count(record.holders), first.want.arrival
    if urgent and not record.asked or arrival < record.rival - CLOCK_NOISE then
        record.untold, record.rival, record.asked, record.changed = count, 0, urgent or record.asked, true
    end
    if record.untold == 0 then
        return
    end
    for index = math.max(count - record.untold, 0) + 1, count do
        local id = ids_at(record.holders, index)
        local entry = (urgent or record.entries[id]) and entry_of(record, id)
        if id ~= record.sender and not (entry and entry.granted) then
            hint(id, record.name,
                {kind = HINT_RECALL, rival = rival_of(record, id), urgent = flag(urgent and entry.strict == 0)})
        end
    end
    record.untold, record.rival, record.changed = 0, math.max(record.rival, arrival), true
end

-- Wakes the first waiter when its turn or its verdict has come, or in time for a hold that may end by itself.
local function first_wake(record, first, at_once)
    local want = first.want
    local decided = (want.no_wait == 1 or other_limit(record, want)) and not needs_answer(record, first)
    local at = (at_once or decided) and clock or record.due
    if first.id ~= record.sender and want.count > 0 and at < want.recheck_at then
        hint(first.id, record.name, {kind = HINT_WAKE, recheck = math.max(at - clock, 0)})
        want.recheck_at, first.changed, record.changed = at, true, true
    end
end

-- Sends the hints that a change calls for, after these have been served. Returns true if a TRY needs to know
-- whether the leases that may be idle are in use.
local function record_tell(record, served)
    local first = not marker.in_roll_call and first_waiter(record)
    local urgent = first and needs_answer(record, first)
    local own = record.entries[record.sender]
    local told_now = #served + flag(own and own.count > 0 and not own.granted)
    if first then
        holders_recall(record, first, urgent)
        first_wake(record, first, room(record, record.count, first.want) > 0)
        record.rival = told_now > 0 and math.max(record.rival, first.want.arrival) or record.rival
    else
        record.untold = math.min(math.max(record.untold, told_now), ids_count(record.holders))
    end
    for _, entry in ipairs(served) do
        if entry.id ~= record.sender then
            hint(entry.id, record.name, {
                kind = HINT_GRANT, lease_id = entry.lease_id, mode = entry.mode, limit = entry.limit,
                count = entry.granted, queued = flag(entry.want), rival = rival_of(record, entry.id),
                urgent = flag(urgent),
            })
        end
    end
    return urgent
end

-- Orphans that nobody asks about are swept out too, but one pass in a lease is enough for that.
local function orphans_note()
    if orphans_due < NEVER then
        sweep_plan(math.max(orphans_due, clock + marker.longest))
        marker.upkeep_at = math.min(marker.upkeep_at, sweep_state().at)
        marker_put()
    end
end
