CREATE TABLE public.chat_cursors (
    platform text NOT NULL COLLATE pg_catalog."C",
    bot text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.chat_inbox (
    platform text NOT NULL COLLATE pg_catalog."C",
    chat text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    bot text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    sender text COLLATE pg_catalog."C",
    session_id text COLLATE pg_catalog."C",
    reruns bigint DEFAULT 0 NOT NULL,
    retires text COLLATE pg_catalog."C",
    done_at bigint,
    message text COLLATE pg_catalog."C"
);
CREATE TABLE public.chat_outbox (
    platform text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    part bigint NOT NULL,
    chat text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    replaces text COLLATE pg_catalog."C",
    session_id text COLLATE pg_catalog."C",
    message_id text COLLATE pg_catalog."C",
    in_flight bigint DEFAULT 0 NOT NULL,
    uncertain bigint DEFAULT 0 NOT NULL,
    error text COLLATE pg_catalog."C",
    ended_at bigint,
    letter text COLLATE pg_catalog."C"
);
CREATE TABLE public.chat_pauses (
    platform text NOT NULL COLLATE pg_catalog."C",
    chat text NOT NULL COLLATE pg_catalog."C",
    ends_at bigint NOT NULL
);
CREATE TABLE public.chat_routes (
    platform text NOT NULL COLLATE pg_catalog."C",
    chat text NOT NULL COLLATE pg_catalog."C",
    thread text NOT NULL COLLATE pg_catalog."C",
    own text COLLATE pg_catalog."C",
    chosen text COLLATE pg_catalog."C",
    held text COLLATE pg_catalog."C",
    bot_turns bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.conversations (
    conversation text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    cwd text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.deposits (
    session_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    mode text NOT NULL COLLATE pg_catalog."C",
    accepted_at bigint NOT NULL,
    prompt text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.leader (
    node text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL
);
CREATE TABLE public.nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    instance text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    last_commit bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.output (
    session_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    part bigint NOT NULL,
    events text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.schedule_runs (
    schedule text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    aging_since bigint,
    record text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.schedules (
    name text NOT NULL COLLATE pg_catalog."C",
    declared bigint NOT NULL,
    definition text NOT NULL COLLATE pg_catalog."C",
    standing text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    cwd text NOT NULL COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    conversation text COLLATE pg_catalog."C",
    details text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    block text COLLATE pg_catalog."C",
    queue_at bigint NOT NULL,
    home text COLLATE pg_catalog."C"
);
CREATE TABLE public.store (
    format bigint NOT NULL,
    epoch bigint NOT NULL
);
CREATE TABLE public.turns (
    session_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    mode text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    stop text COLLATE pg_catalog."C",
    conversation text COLLATE pg_catalog."C",
    accepted_at bigint NOT NULL,
    ended_at bigint,
    verdict text COLLATE pg_catalog."C",
    prompt text NOT NULL COLLATE pg_catalog."C",
    reply text COLLATE pg_catalog."C"
);
INSERT INTO public.chat_cursors VALUES ('phone', 'bot', 'offset', '6');
INSERT INTO public.chat_inbox VALUES ('phone', 'alice', '1', 'bot', 1, 'owner', 'de3e0b6d-da09-462d-b3dc-6fd517485363', 0, NULL, 1798906316653, NULL);
INSERT INTO public.chat_inbox VALUES ('phone', 'alice', '2', 'bot', 3, 'owner', 'de3e0b6d-da09-462d-b3dc-6fd517485363', 0, NULL, 1798906317348, NULL);
INSERT INTO public.chat_inbox VALUES ('phone', 'bob', '3', 'bot', 5, 'owner', '193a42a8-7126-4e2f-a1fc-65550f97acb2', 0, NULL, NULL, '{"chat":"bob","type":"message","id":"3","sender":{"id":"owner"},"text":"long in chat","direct":true,"attachments":[]}');
INSERT INTO public.chat_inbox VALUES ('phone', 'bob', '4', 'bot', 6, 'owner', '193a42a8-7126-4e2f-a1fc-65550f97acb2', 0, NULL, NULL, '{"chat":"bob","type":"message","id":"4","sender":{"id":"owner"},"text":"waiting in chat","direct":true,"attachments":[]}');
INSERT INTO public.chat_inbox VALUES ('phone', 'carol', '5', 'bot', 7, 'owner', NULL, 0, NULL, NULL, '{"chat":"carol","type":"message","id":"5","sender":{"id":"owner"},"text":"with a file","direct":true,"attachments":[{"ref":"file-1","name":"notes.txt","mimeType":"text/plain"}]}');
INSERT INTO public.chat_inbox VALUES ('phone', 'carol', '6', 'bot', 8, 'owner', NULL, 0, NULL, NULL, '{"chat":"carol","type":"message","id":"6","sender":{"id":"owner"},"text":"behind the file","direct":true,"attachments":[]}');
INSERT INTO public.chat_outbox VALUES ('phone', 'answer:bot:alice:1', 0, 'alice', 2, 'delivered', 'preview:bot:alice:1', 'de3e0b6d-da09-462d-b3dc-6fd517485363', 'post-1', 0, 0, NULL, 1798906316660, NULL);
INSERT INTO public.chat_outbox VALUES ('phone', 'queued:bot:bob:4', 0, 'bob', 9, 'delivered', NULL, '193a42a8-7126-4e2f-a1fc-65550f97acb2', 'post-2', 0, 0, NULL, 1798906320258, NULL);
INSERT INTO public.chat_outbox VALUES ('phone', 'answer:bot:alice:2', 0, 'alice', 4, 'pending', 'preview:bot:alice:2', 'de3e0b6d-da09-462d-b3dc-6fd517485363', NULL, 0, 0, 'The platform is down.', NULL, '{"kind":"text","text":"echo undelivered","replyTo":{"message":"2","sender":"owner"}}');
INSERT INTO public.chat_routes VALUES ('phone', 'alice', '', 'de3e0b6d-da09-462d-b3dc-6fd517485363', NULL, NULL, 0);
INSERT INTO public.chat_routes VALUES ('phone', 'bob', '', '193a42a8-7126-4e2f-a1fc-65550f97acb2', NULL, NULL, 0);
INSERT INTO public.chat_routes VALUES ('phone', 'carol', '', '9ba7b3b1-f45b-4c93-93db-b07b37bb2032', NULL, NULL, 0);
INSERT INTO public.conversations VALUES ('762b1b30-0f98-4682-86c0-605bba191936', '131ad665-591a-4e06-820b-0f61c54f1a31', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('24ce3db8-7b4c-4043-9089-c29d87091717', '7fa2754a-9fc5-45b9-ae56-e3b4f8bb8167', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('2f575b5d-4ce0-4bc7-87f5-6aafd5eba786', '9c1c11e7-1c0e-4208-9a7a-e41b08e1b0bb', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('ee7e7990-69ba-49fb-bc75-5728278cd90c', '23d2e91e-3a17-4c47-a459-5baaefd1a619', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('877cbb25-768a-4f14-8d6b-3fe8a39a3a82', '42a24711-6f72-40e7-9760-ad458e986ab2', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('d2d877e2-a662-47e0-ae50-c601d586a5f2', '40d8675a-0efa-41d2-b296-ff1c63fb60d4', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('eb1bf192-72ef-4289-9f38-be61da8fc0c4', 'de3e0b6d-da09-462d-b3dc-6fd517485363', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('40ba4110-53c1-4db0-8b90-9bf85e9dee20', '193a42a8-7126-4e2f-a1fc-65550f97acb2', 'coder', '/WORK_DIR');
INSERT INTO public.leader VALUES ('a', 1);
INSERT INTO public.nodes VALUES ('a', '481b63d5112f4b946086e819d1d6943bfab9350c2c33219e9f06311ef5543a15', 1, 70, 1798906330585);
INSERT INTO public.output VALUES ('131ad665-591a-4e06-820b-0f61c54f1a31', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo first"}]');
INSERT INTO public.output VALUES ('131ad665-591a-4e06-820b-0f61c54f1a31', 2, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo it''s\n“second” 🙂"}]');
INSERT INTO public.output VALUES ('7fa2754a-9fc5-45b9-ae56-e3b4f8bb8167', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo check the disks"}]');
INSERT INTO public.output VALUES ('9c1c11e7-1c0e-4208-9a7a-e41b08e1b0bb', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo last words"}]');
INSERT INTO public.output VALUES ('23d2e91e-3a17-4c47-a459-5baaefd1a619', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long, then paused"}]');
INSERT INTO public.output VALUES ('42a24711-6f72-40e7-9760-ad458e986ab2', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long, then killed"}]');
INSERT INTO public.output VALUES ('40d8675a-0efa-41d2-b296-ff1c63fb60d4', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo audit"}]');
INSERT INTO public.output VALUES ('de3e0b6d-da09-462d-b3dc-6fd517485363', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo hello"}]');
INSERT INTO public.output VALUES ('de3e0b6d-da09-462d-b3dc-6fd517485363', 2, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo undelivered"}]');
INSERT INTO public.output VALUES ('193a42a8-7126-4e2f-a1fc-65550f97acb2', 1, 1, '[{"type":"thought","text":"Thinking."},{"type":"tool","id":"t1","title":"Read notes.md","kind":"read","status":"completed"},{"type":"text","text":"echo long in chat"}]');
INSERT INTO public.schedule_runs VALUES ('nightly', 'run-1', 1798906316575, 1798906316593, '{"schedule":"nightly","id":"run-1","seq":1798906316575,"state":"ended","dueAt":1798906316575,"manual":true,"startedAt":1798906316578,"turn":"schedule:nightly:20270102-161156-fa7e9a","target":"worker","session":"nightly-20270102-161156-fa7e9a","sessionId":"40d8675a-0efa-41d2-b296-ff1c63fb60d4","outcome":"completed","output":"echo audit","endedAt":1798906316593,"conversation":"d2d877e2-a662-47e0-ae50-c601d586a5f2","duration":15}');
INSERT INTO public.schedule_runs VALUES ('reminder', 'run-2', 1798906316628, NULL, '{"schedule":"reminder","id":"run-2","seq":1798906316628,"state":"running","dueAt":1798906316628,"manual":true,"startedAt":1798906316628,"turn":"schedule:reminder:20270102-161156-247bdf","target":"session","session":"busy","sessionId":"42a24711-6f72-40e7-9760-ad458e986ab2"}');
INSERT INTO public.schedules VALUES ('nightly', 1, '{"access":"read-only","at":"2200-01-01T00:00:00Z","prompt":"audit","cwd":"/WORK_DIR","missed":"latest","grace":60000,"overlap":"skip","deadline":3600000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}', '{"timezone":"UTC","since":1798906315640,"cursor":-9007199254740991,"nextAt":7258118400000,"failures":0,"last":{"id":"run-1","outcome":"completed","endedAt":1798906316593}}');
INSERT INTO public.schedules VALUES ('reminder', 0, '{"every":3600000,"prompt":"remind","session":"busy","missed":"latest","grace":60000,"overlap":"skip","deadline":3600000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}', '{"timezone":"UTC","since":1798906316622,"cursor":1798906316622,"nextAt":1798909916622,"failures":0,"sessionId":"42a24711-6f72-40e7-9760-ad458e986ab2","paused":"by_hand"}');
INSERT INTO public.sessions VALUES ('131ad665-591a-4e06-820b-0f61c54f1a31', 'review', 'coder', '/WORK_DIR', 'interactive', '762b1b30-0f98-4682-86c0-605bba191936', '{"overrides":{"access":"read-only","model":"small"},"chosen":{}}', 'open', NULL, 1798906315639, 'a');
INSERT INTO public.sessions VALUES ('7fa2754a-9fc5-45b9-ae56-e3b4f8bb8167', 'ops', 'coder', '/WORK_DIR', 'declared', '24ce3db8-7b4c-4043-9089-c29d87091717', '{"overrides":{},"given":{},"chosen":{}}', 'open', NULL, 1798906315583, 'a');
INSERT INTO public.sessions VALUES ('9c1c11e7-1c0e-4208-9a7a-e41b08e1b0bb', 'finished', 'coder', '/WORK_DIR', 'interactive', '2f575b5d-4ce0-4bc7-87f5-6aafd5eba786', '{"overrides":{},"chosen":{}}', 'closed', NULL, 1798906315813, 'a');
INSERT INTO public.sessions VALUES ('23d2e91e-3a17-4c47-a459-5baaefd1a619', 'held', 'coder', '/WORK_DIR', 'interactive', 'ee7e7990-69ba-49fb-bc75-5728278cd90c', '{"overrides":{},"chosen":{}}', 'paused', NULL, 1798906316558, 'a');
INSERT INTO public.sessions VALUES ('42a24711-6f72-40e7-9760-ad458e986ab2', 'busy', 'coder', '/WORK_DIR', 'interactive', '877cbb25-768a-4f14-8d6b-3fe8a39a3a82', '{"overrides":{},"chosen":{}}', 'open', NULL, 1798906316564, 'a');
INSERT INTO public.sessions VALUES ('40d8675a-0efa-41d2-b296-ff1c63fb60d4', 'nightly-20270102-161156-fa7e9a', 'coder', '/WORK_DIR', 'scheduled', 'd2d877e2-a662-47e0-ae50-c601d586a5f2', '{"overrides":{},"given":{"access":"read-only","allowCommands":[]},"chosen":{}}', 'closed', NULL, 1798906316593, 'a');
INSERT INTO public.sessions VALUES ('de3e0b6d-da09-462d-b3dc-6fd517485363', 'phone_alice', 'coder', '/WORK_DIR', 'chat', 'eb1bf192-72ef-4289-9f38-be61da8fc0c4', '{"overrides":{},"chosen":{}}', 'open', NULL, 1798906316640, 'a');
INSERT INTO public.sessions VALUES ('193a42a8-7126-4e2f-a1fc-65550f97acb2', 'phone_bob', 'coder', '/WORK_DIR', 'chat', '40ba4110-53c1-4db0-8b90-9bf85e9dee20', '{"overrides":{},"chosen":{}}', 'open', NULL, 1798906318044, 'a');
INSERT INTO public.sessions VALUES ('9ba7b3b1-f45b-4c93-93db-b07b37bb2032', 'phone_carol', 'coder', '/WORK_DIR', 'chat', NULL, '{"overrides":{},"chosen":{}}', 'open', NULL, 1798906319454, 'a');
INSERT INTO public.store VALUES (1, 1);
INSERT INTO public.turns VALUES ('131ad665-591a-4e06-820b-0f61c54f1a31', 1, 'turn-1', 'ended', 'queue', 2, NULL, '762b1b30-0f98-4682-86c0-605bba191936', 1798906315704, 1798906315724, '{"kind":"completed"}', '"first"', '"echo first"');
INSERT INTO public.turns VALUES ('131ad665-591a-4e06-820b-0f61c54f1a31', 2, 'turn-2', 'ended', 'queue', 2, NULL, '762b1b30-0f98-4682-86c0-605bba191936', 1798906315738, 1798906315747, '{"kind":"completed"}', '"it''s\n“second” 🙂"', '"echo it''s\n“second” 🙂"');
INSERT INTO public.turns VALUES ('7fa2754a-9fc5-45b9-ae56-e3b4f8bb8167', 1, '01a2d72c-0404-7bd0-86b6-80d367b52250', 'ended', 'queue', 2, NULL, '24ce3db8-7b4c-4043-9089-c29d87091717', 1798906315780, 1798906315788, '{"kind":"completed"}', '"check the disks"', '"echo check the disks"');
INSERT INTO public.turns VALUES ('9c1c11e7-1c0e-4208-9a7a-e41b08e1b0bb', 1, '01a2d72c-0419-7562-97f9-4ffc7a416980', 'ended', 'queue', 2, NULL, '2f575b5d-4ce0-4bc7-87f5-6aafd5eba786', 1798906315801, 1798906315808, '{"kind":"completed"}', '"last words"', '"echo last words"');
INSERT INTO public.turns VALUES ('23d2e91e-3a17-4c47-a459-5baaefd1a619', 2, 'behind', 'queued', 'queue', 2, NULL, NULL, 1798906315851, NULL, NULL, '"behind the pause"', NULL);
INSERT INTO public.turns VALUES ('23d2e91e-3a17-4c47-a459-5baaefd1a619', 1, 'paused', 'queued', 'queue', 0, NULL, NULL, 1798906315838, NULL, NULL, '"long, then paused"', NULL);
INSERT INTO public.turns VALUES ('42a24711-6f72-40e7-9760-ad458e986ab2', 1, 'killed', 'dispatched', 'queue', 2, NULL, '877cbb25-768a-4f14-8d6b-3fe8a39a3a82', 1798906316567, NULL, NULL, '"long, then killed"', NULL);
INSERT INTO public.turns VALUES ('42a24711-6f72-40e7-9760-ad458e986ab2', 2, 'queued', 'queued', 'queue', 2, NULL, NULL, 1798906316572, NULL, NULL, '"queued"', NULL);
INSERT INTO public.turns VALUES ('40d8675a-0efa-41d2-b296-ff1c63fb60d4', 1, 'schedule:nightly:20270102-161156-fa7e9a', 'ended', 'queue', 2, NULL, 'd2d877e2-a662-47e0-ae50-c601d586a5f2', 1798906316589, 1798906316593, '{"kind":"completed"}', '"audit"', '"echo audit"');
INSERT INTO public.turns VALUES ('42a24711-6f72-40e7-9760-ad458e986ab2', 3, 'schedule:reminder:20270102-161156-247bdf', 'queued', 'queue', 2, NULL, NULL, 1798906316643, NULL, NULL, '"remind"', NULL);
INSERT INTO public.turns VALUES ('de3e0b6d-da09-462d-b3dc-6fd517485363', 1, 'phone:bot:alice:1', 'ended', 'queue', 2, NULL, 'eb1bf192-72ef-4289-9f38-be61da8fc0c4', 1798906316646, 1798906316651, '{"kind":"completed"}', '"hello"', '"echo hello"');
INSERT INTO public.turns VALUES ('de3e0b6d-da09-462d-b3dc-6fd517485363', 2, 'phone:bot:alice:2', 'ended', 'queue', 2, NULL, 'eb1bf192-72ef-4289-9f38-be61da8fc0c4', 1798906317343, 1798906317346, '{"kind":"completed"}', '"undelivered"', '"echo undelivered"');
INSERT INTO public.turns VALUES ('193a42a8-7126-4e2f-a1fc-65550f97acb2', 1, 'phone:bot:bob:3', 'dispatched', 'queue', 2, NULL, '40ba4110-53c1-4db0-8b90-9bf85e9dee20', 1798906318048, NULL, NULL, '"long in chat"', NULL);
INSERT INTO public.turns VALUES ('193a42a8-7126-4e2f-a1fc-65550f97acb2', 2, 'phone:bot:bob:4', 'queued', 'queue', 2, NULL, NULL, 1798906318750, NULL, NULL, '"waiting in chat"', NULL);
ALTER TABLE ONLY public.chat_cursors
    ADD CONSTRAINT chat_cursors_pkey PRIMARY KEY (platform, bot, name);
ALTER TABLE ONLY public.chat_inbox
    ADD CONSTRAINT chat_inbox_pkey PRIMARY KEY (platform, chat, id, bot);
ALTER TABLE ONLY public.chat_outbox
    ADD CONSTRAINT chat_outbox_pkey PRIMARY KEY (platform, name, part);
ALTER TABLE ONLY public.chat_pauses
    ADD CONSTRAINT chat_pauses_pkey PRIMARY KEY (platform, chat);
ALTER TABLE ONLY public.chat_routes
    ADD CONSTRAINT chat_routes_pkey PRIMARY KEY (platform, chat, thread);
ALTER TABLE ONLY public.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (conversation, session_id);
ALTER TABLE ONLY public.deposits
    ADD CONSTRAINT deposits_pkey PRIMARY KEY (session_id, id);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.output
    ADD CONSTRAINT output_pkey PRIMARY KEY (session_id, seq, part);
ALTER TABLE ONLY public.schedule_runs
    ADD CONSTRAINT schedule_runs_pkey PRIMARY KEY (schedule, id);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (session_id, seq);
CREATE INDEX chat_inbox_aging ON public.chat_inbox USING btree (done_at) WHERE (done_at IS NOT NULL);
CREATE INDEX chat_inbox_open ON public.chat_inbox USING btree (platform, seq) WHERE (done_at IS NULL);
CREATE INDEX chat_outbox_aging ON public.chat_outbox USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX chat_outbox_failed ON public.chat_outbox USING btree (platform, ended_at) WHERE (state = 'failed'::text);
CREATE INDEX chat_outbox_posted ON public.chat_outbox USING btree (platform, chat, message_id, ended_at) WHERE (message_id IS NOT NULL);
CREATE INDEX chat_outbox_queue ON public.chat_outbox USING btree (platform, chat, seq, part) WHERE (state = 'pending'::text);
CREATE INDEX chat_outbox_replacing ON public.chat_outbox USING btree (platform, replaces, state) WHERE (replaces IS NOT NULL);
CREATE INDEX chat_outbox_reserved ON public.chat_outbox USING btree (platform, seq) WHERE (state = 'reserved'::text);
CREATE INDEX chat_outbox_uncertain ON public.chat_outbox USING btree (platform) WHERE (uncertain = 1);
CREATE INDEX schedule_runs_aging ON public.schedule_runs USING btree (aging_since);
CREATE INDEX schedule_runs_order ON public.schedule_runs USING btree (schedule, seq);
CREATE INDEX sessions_closed ON public.sessions USING btree (queue_at) WHERE (queue = 'closed'::text);
CREATE INDEX sessions_home ON public.sessions USING btree (home) WHERE ((queue <> 'closed'::text) AND (home IS NOT NULL));
CREATE INDEX sessions_name ON public.sessions USING btree (name, id);
CREATE UNIQUE INDEX sessions_open_name ON public.sessions USING btree (name) WHERE (queue <> 'closed'::text);
CREATE INDEX sessions_open_queue ON public.sessions USING btree (queue, home) WHERE (queue <> 'closed'::text);
CREATE INDEX sessions_origin ON public.sessions USING btree (origin) WHERE (queue <> 'closed'::text);
CREATE INDEX turns_aging ON public.turns USING btree (state, ended_at) WHERE (ended_at IS NOT NULL);
CREATE UNIQUE INDEX turns_id ON public.turns USING btree (id, session_id);
CREATE INDEX turns_unfinished ON public.turns USING btree (session_id) WHERE (state = ANY (ARRAY['queued'::text, 'dispatched'::text]));
