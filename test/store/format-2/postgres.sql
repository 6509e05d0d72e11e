CREATE TABLE public.chat_conductors (
    platform text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    details text NOT NULL COLLATE pg_catalog."C"
);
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
    message text COLLATE pg_catalog."C",
    digest text COLLATE pg_catalog."C",
    edited_at bigint,
    edit text COLLATE pg_catalog."C"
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
    letter text COLLATE pg_catalog."C",
    put_at bigint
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
    bot_turns bigint DEFAULT 0 NOT NULL,
    opened_for text COLLATE pg_catalog."C"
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
CREATE TABLE public.members (
    group_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    label text COLLATE pg_catalog."C"
);
CREATE TABLE public.nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    instance text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    last_commit bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.notices (
    name text NOT NULL COLLATE pg_catalog."C",
    sent_at bigint NOT NULL
);
CREATE TABLE public.offers (
    session_id text NOT NULL COLLATE pg_catalog."C",
    offers text NOT NULL COLLATE pg_catalog."C"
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
    home text COLLATE pg_catalog."C",
    last_turn text COLLATE pg_catalog."C",
    last_outcome text COLLATE pg_catalog."C",
    last_at bigint,
    stopped_after text COLLATE pg_catalog."C"
);
CREATE TABLE public.store (
    format bigint NOT NULL,
    epoch bigint NOT NULL
);
CREATE TABLE public.tasks (
    child_id text NOT NULL COLLATE pg_catalog."C",
    turn text NOT NULL COLLATE pg_catalog."C",
    parent_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    stop text COLLATE pg_catalog."C",
    report text COLLATE pg_catalog."C"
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
CREATE TABLE public.unwatched_turns (
    session_id text NOT NULL COLLATE pg_catalog."C",
    turn text NOT NULL COLLATE pg_catalog."C",
    marked_at bigint NOT NULL,
    is_away bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.workflow_history (
    run text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    entry text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.workflow_runs (
    id text NOT NULL COLLATE pg_catalog."C",
    workflow text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    ended_at bigint,
    input_digest text NOT NULL COLLATE pg_catalog."C",
    summary text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.workflow_steps (
    run text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    step text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.workflow_unclosed (
    session_id text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.worktrees (
    session_id text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO public.chat_conductors VALUES ('phone', '09cb0f82-6252-497f-80eb-b57cfd5c0383', '{"cursor":"1","turn":"phone:bot:alice:1","origin":{"bot":"bot","to":{"chat":"alice"},"replyTo":{"message":"1","sender":"owner"},"sessionId":"09cb0f82-6252-497f-80eb-b57cfd5c0383","isForOwners":false}}');
INSERT INTO public.chat_cursors VALUES ('phone', 'bot', 'offset', '2');
INSERT INTO public.chat_inbox VALUES ('phone', 'bob', '2', 'bot', 2, 'owner', NULL, 0, NULL, 1799088663866, NULL, 'TfGjLNaAhNhYkYdv9sv0_Z', NULL, NULL);
INSERT INTO public.chat_inbox VALUES ('phone', 'alice', '1', 'bot', 1, 'owner', '09cb0f82-6252-497f-80eb-b57cfd5c0383', 0, NULL, 1799088665177, NULL, 'ahYile3BD-4Ge8eYuMap_4', NULL, NULL);
INSERT INTO public.chat_outbox VALUES ('phone', 'answer:bot:bob:2', 0, 'bob', 3, 'delivered', NULL, NULL, 'post-1', 0, 0, NULL, 1799088664326, NULL, 1799088663866);
INSERT INTO public.chat_outbox VALUES ('phone', 'settled:a71bb6076146:0:0:owners', 0, 'bob', 6, 'reserved', 'question:a71bb6076146:0:0:owners', 'c6c68ec5-cc9d-4130-913f-911a5f778761', NULL, 0, 0, NULL, NULL, '{"kind":"text","text":"⌛ No longer asked: `Ship typed?`","editOnly":true}', 1799088665426);
INSERT INTO public.chat_outbox VALUES ('phone', 'answer:bot:alice:1', 0, 'alice', 4, 'delivered', 'preview:bot:alice:1', '09cb0f82-6252-497f-80eb-b57cfd5c0383', 'post-2', 0, 0, NULL, 1799088665442, NULL, 1799088665178);
INSERT INTO public.chat_outbox VALUES ('phone', 'question:a71bb6076146:0:0:owners', 0, 'bob', 5, 'delivered', NULL, 'c6c68ec5-cc9d-4130-913f-911a5f778761', 'post-3', 0, 0, NULL, 1799088665542, NULL, 1799088665426);
INSERT INTO public.chat_outbox VALUES ('phone', 'notice:notify:workflow:failed:1799088660135:failed:', 0, 'notices', 7, 'delivered', NULL, NULL, 'post-4', 0, 0, NULL, 1799088668086, NULL, 1799088667923);
INSERT INTO public.conversations VALUES ('572b5386-02b6-4932-8055-a5df88b20bcd', '46414385-a713-4220-bb7a-d58b056d55b4', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('f592137a-1572-4752-bf1d-570f10a39180', '0c341064-b733-4f69-85e6-f7077184f101', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('36095314-4d3f-47d2-93f4-ce5dc5e1d2e2', '449ce3c4-e8d6-42aa-8999-83695c82492d', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('bedb18ba-ac28-4416-862a-4d821054fb11', '5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('9ca85bdd-50fd-415a-93e4-a4d8a0046754', 'c8d46c45-cc7d-4e94-8426-38f35bccd3e3', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('a8c5da70-ed18-4389-ad92-f4965d452c74', '50d95735-bb6e-4f38-9b15-e829fc3765f2', '(workflow)', '/tmp');
INSERT INTO public.conversations VALUES ('421ddf1f-8fc7-484a-8da4-63229f57a720', 'd1724886-5849-4b32-99ee-c91cd09914b7', '(workflow)', '/tmp');
INSERT INTO public.conversations VALUES ('c4de299a-b7ca-4da2-b41d-5d99e06a79c0', 'e03bfc2b-3140-4958-9166-94653e6b6562', '(workflow)', '/tmp');
INSERT INTO public.conversations VALUES ('924b57a3-5707-411b-9380-99ad5d2f903a', '09cb0f82-6252-497f-80eb-b57cfd5c0383', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('b6bc0c3e-aeca-41cd-9133-3ebfdf5557d0', 'd7683805-10ba-410e-a8f4-3763c8da5a00', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('21336187-05e9-4376-8207-80a54c219ad3', '41cefce3-162f-4f2b-b448-81fde9f01556', 'coder', '/WORK_DIR');
INSERT INTO public.conversations VALUES ('84a25937-57e7-4b00-98db-ab2e090d4152', 'c6c68ec5-cc9d-4130-913f-911a5f778761', '(workflow)', '/tmp');
INSERT INTO public.leader VALUES ('a', 1);
INSERT INTO public.members VALUES ('workflow:done:1799088659939', '449ce3c4-e8d6-42aa-8999-83695c82492d', NULL);
INSERT INTO public.members VALUES ('workflow:failed:1799088660135', '5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f', NULL);
INSERT INTO public.members VALUES ('workflow:nightly-20270104-185100-597e77:1799088660512', 'c8d46c45-cc7d-4e94-8426-38f35bccd3e3', NULL);
INSERT INTO public.members VALUES ('workflow:ship-03b87c1f58:1799088663745', 'd7683805-10ba-410e-a8f4-3763c8da5a00', NULL);
INSERT INTO public.members VALUES ('09cb0f82-6252-497f-80eb-b57cfd5c0383', '41cefce3-162f-4f2b-b448-81fde9f01556', 'helper');
INSERT INTO public.nodes VALUES ('a', '2a09022b06fd765fbb9615b421a3e49adfab78ec7621afa251c8781aee9778b0', 1, 72, 1799088679426);
INSERT INTO public.notices VALUES ('workflow:failed:1799088660135:failed:', 1799088667937);
INSERT INTO public.output VALUES ('46414385-a713-4220-bb7a-d58b056d55b4', 1, 1, '[{"type":"permission","title":"Deploy","kind":"execute","command":"deploy","id":"69f4deae546e","canRemember":true}]');
INSERT INTO public.output VALUES ('46414385-a713-4220-bb7a-d58b056d55b4', 1, 2, '[{"type":"answer","id":"69f4deae546e","answer":"allowed","by":{"kind":"library"},"remember":true}]');
INSERT INTO public.output VALUES ('46414385-a713-4220-bb7a-d58b056d55b4', 1, 3, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo ask"}]');
INSERT INTO public.output VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 1, 1, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo long and unwatched"}]');
INSERT INTO public.output VALUES ('449ce3c4-e8d6-42aa-8999-83695c82492d', 1, 1, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo done"}]');
INSERT INTO public.output VALUES ('5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f', 1, 1, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo failed"}]');
INSERT INTO public.output VALUES ('c8d46c45-cc7d-4e94-8426-38f35bccd3e3', 1, 1, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo scheduled"}]');
INSERT INTO public.output VALUES ('50d95735-bb6e-4f38-9b15-e829fc3765f2', 1, 1, '[{"type":"question","id":"a6361753d0d4","title":"Ship done?","message":"Ship done?","fields":[]}]');
INSERT INTO public.output VALUES ('d1724886-5849-4b32-99ee-c91cd09914b7', 1, 1, '[{"type":"question","id":"5a7a89438bc6","title":"Ship failed?","message":"Ship failed?","fields":[]}]');
INSERT INTO public.output VALUES ('e03bfc2b-3140-4958-9166-94653e6b6562', 1, 1, '[{"type":"question","id":"aa7ff3031679","title":"Ship scheduled?","message":"Ship scheduled?","fields":[]}]');
INSERT INTO public.output VALUES ('09cb0f82-6252-497f-80eb-b57cfd5c0383', 1, 1, '[{"type":"notice","code":"shared_directory","message":"desk is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."}]');
INSERT INTO public.output VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 1, 2, '[{"type":"notice","code":"shared_directory","message":"boss is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."}]');
INSERT INTO public.output VALUES ('d7683805-10ba-410e-a8f4-3763c8da5a00', 1, 1, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo typed"}]');
INSERT INTO public.output VALUES ('41cefce3-162f-4f2b-b448-81fde9f01556', 1, 1, '[{"type":"notice","code":"shared_directory","message":"desk is running in /WORK_DIR too, so the two may overwrite each other''s changes. A session that is started with --worktree has a checkout of its own."},{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo long task"}]');
INSERT INTO public.output VALUES ('09cb0f82-6252-497f-80eb-b57cfd5c0383', 1, 2, '[{"type":"usage","usage":{"inputTokens":7,"outputTokens":3}},{"type":"thought","text":"Thinking."},{"title":"Read notes.md","kind":"read","type":"tool","id":"t1","status":"completed"},{"type":"text","text":"echo conduct"}]');
INSERT INTO public.output VALUES ('c6c68ec5-cc9d-4130-913f-911a5f778761', 1, 1, '[{"type":"question","id":"a71bb6076146","title":"Ship typed?","message":"Ship typed?","fields":[]}]');
INSERT INTO public.output VALUES ('50d95735-bb6e-4f38-9b15-e829fc3765f2', 1, 2, '[{"type":"answer","id":"a6361753d0d4","answer":"answered","by":{"kind":"library"},"values":{}}]');
INSERT INTO public.output VALUES ('50d95735-bb6e-4f38-9b15-e829fc3765f2', 1, 3, '[{"type":"text","text":"The question was answered."}]');
INSERT INTO public.output VALUES ('d1724886-5849-4b32-99ee-c91cd09914b7', 1, 2, '[{"type":"answer","id":"5a7a89438bc6","answer":"denied","by":{"kind":"library"}}]');
INSERT INTO public.output VALUES ('d1724886-5849-4b32-99ee-c91cd09914b7', 1, 3, '[{"type":"text","text":"The question was denied."}]');
INSERT INTO public.schedule_runs VALUES ('nightly', 'run-1', 1799088660280, NULL, '{"schedule":"nightly","id":"run-1","seq":1799088660280,"state":"running","dueAt":1799088660280,"manual":true,"startedAt":1799088660293,"turn":"schedule:nightly:20270104-185100-597e77","target":"workflow","workflowRun":"nightly-20270104-185100-597e77"}');
INSERT INTO public.schedules VALUES ('nightly', 1, '{"at":"2200-01-01T00:00:00Z","prompt":"scheduled","cwd":"/WORK_DIR","workflow":"ship","missed":"latest","grace":60000,"overlap":"skip","deadline":86400000,"slowDown":300000,"pauseAfter":5,"hookTimeout":30000}', '{"failures":0,"timezone":"UTC","since":1799088659155,"cursor":-9007199254740991,"nextAt":7258118400000}');
INSERT INTO public.sessions VALUES ('c8d46c45-cc7d-4e94-8426-38f35bccd3e3', 'nightly-20270104-185100-597e77.author', 'coder', '/WORK_DIR', 'workflow', '9ca85bdd-50fd-415a-93e4-a4d8a0046754', '{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:nightly-20270104-185100-597e77:1799088660512","owner":"the run nightly-20270104-185100-597e77","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088660836, 'a', 'workflow:nightly-20270104-185100-597e77:1', 'completed', 1799088661537, NULL);
INSERT INTO public.sessions VALUES ('5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f', 'failed.author', 'coder', '/WORK_DIR', 'workflow', 'bedb18ba-ac28-4416-862a-4d821054fb11', '{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:failed:1799088660135","owner":"the run failed","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'closed', NULL, 1799088667820, 'a', 'workflow:failed:1', 'completed', 1799088661062, NULL);
INSERT INTO public.sessions VALUES ('46414385-a713-4220-bb7a-d58b056d55b4', 'review', 'coder', '/WORK_DIR', 'interactive', '572b5386-02b6-4932-8055-a5df88b20bcd', '{"overrides":{"model":"small"},"chosen":{},"remembered":[{"id":"69f4deae546e","subject":"deploy","digest":"6d99299c68bce645a4dd888014c7eb9c33e3ad4639592993045f2e1ac58c2409"}],"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088657999, 'a', 'asked', 'completed', 1799088658669, NULL);
INSERT INTO public.sessions VALUES ('e3a807a4-0a07-44fa-a889-9543a317bdfb', 'branch', 'coder', '/STATE_DIR/worktrees/branch-a5cba9', 'interactive', NULL, '{"worktree":{"path":"/STATE_DIR/worktrees/branch-a5cba9","branch":"holdfast/branch","source":"/WORK_DIR"},"overrides":{},"setup":"touch prepared","chosen":{}}', 'open', NULL, 1799088659434, 'a', NULL, NULL, NULL, NULL);
INSERT INTO public.sessions VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 'desk', 'coder', '/WORK_DIR', 'interactive', 'f592137a-1572-4752-bf1d-570f10a39180', '{"overrides":{},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088659574, 'a', NULL, NULL, NULL, NULL);
INSERT INTO public.sessions VALUES ('e03bfc2b-3140-4958-9166-94653e6b6562', 'nightly-20270104-185100-597e77.question-2', '(workflow)', '/tmp', 'workflow', 'c4de299a-b7ca-4da2-b41d-5d99e06a79c0', '{"overrides":{},"chosen":{}}', 'open', NULL, 1799088662164, 'a', NULL, NULL, NULL, NULL);
INSERT INTO public.sessions VALUES ('c6c68ec5-cc9d-4130-913f-911a5f778761', 'ship-03b87c1f58.question-2', '(workflow)', '/tmp', 'workflow', '84a25937-57e7-4b00-98db-ab2e090d4152', '{"overrides":{},"chosen":{}}', 'open', NULL, 1799088664755, 'a', NULL, NULL, NULL, NULL);
INSERT INTO public.sessions VALUES ('41cefce3-162f-4f2b-b448-81fde9f01556', 'boss.helper', 'coder', '/WORK_DIR', 'delegated', '21336187-05e9-4376-8207-80a54c219ad3', '{"label":"helper","ancestors":["09cb0f82-6252-497f-80eb-b57cfd5c0383"],"overrides":{},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088664694, 'a', NULL, NULL, NULL, NULL);
INSERT INTO public.sessions VALUES ('d7683805-10ba-410e-a8f4-3763c8da5a00', 'ship-03b87c1f58.author', 'coder', '/WORK_DIR', 'workflow', 'b6bc0c3e-aeca-41cd-9133-3ebfdf5557d0', '{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:ship-03b87c1f58:1799088663745","owner":"the run ship-03b87c1f58","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088664138, 'a', 'workflow:ship-03b87c1f58:1', 'completed', 1799088664645, NULL);
INSERT INTO public.sessions VALUES ('09cb0f82-6252-497f-80eb-b57cfd5c0383', 'boss', 'coder', '/WORK_DIR', 'declared', '924b57a3-5707-411b-9380-99ad5d2f903a', '{"overrides":{},"chosen":{},"given":{"delegate":true,"budget":{"tokens":1000}},"hasDelegated":true,"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'open', NULL, 1799088656968, 'a', 'phone:bot:alice:1', 'completed', 1799088665105, NULL);
INSERT INTO public.sessions VALUES ('50d95735-bb6e-4f38-9b15-e829fc3765f2', 'done.question-2', '(workflow)', '/tmp', 'workflow', 'a8c5da70-ed18-4389-ad92-f4965d452c74', '{"overrides":{},"chosen":{}}', 'closed', NULL, 1799088666906, 'a', 'workflow:done:2', 'completed', 1799088666716, NULL);
INSERT INTO public.sessions VALUES ('449ce3c4-e8d6-42aa-8999-83695c82492d', 'done.author', 'coder', '/WORK_DIR', 'workflow', '36095314-4d3f-47d2-93f4-ce5dc5e1d2e2', '{"overrides":{"access":"read-only","allowCommands":[],"afterInterruption":"next","delegate":false},"sharedBudget":{"id":"workflow:done:1799088659939","owner":"the run done","limit":{"tokens":500}},"chosen":{},"usage":{"inputTokens":7,"outputTokens":3,"totalTokens":10}}', 'closed', NULL, 1799088667331, 'a', 'workflow:done:1', 'completed', 1799088660530, NULL);
INSERT INTO public.sessions VALUES ('d1724886-5849-4b32-99ee-c91cd09914b7', 'failed.question-2', '(workflow)', '/tmp', 'workflow', '421ddf1f-8fc7-484a-8da4-63229f57a720', '{"overrides":{},"chosen":{}}', 'closed', NULL, 1799088667410, 'a', 'workflow:failed:2', 'completed', 1799088666931, NULL);
INSERT INTO public.store VALUES (2, 1);
INSERT INTO public.tasks VALUES ('41cefce3-162f-4f2b-b448-81fde9f01556', 'task:first', '09cb0f82-6252-497f-80eb-b57cfd5c0383', 'helper', NULL, NULL);
INSERT INTO public.turns VALUES ('46414385-a713-4220-bb7a-d58b056d55b4', 1, 'asked', 'ended', 'queue', 2, NULL, '572b5386-02b6-4932-8055-a5df88b20bcd', 1799088658285, 1799088658669, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"ask"', '"echo ask"');
INSERT INTO public.turns VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 1, '01a2e20a-5cb6-7e9f-864c-3d79f8b5d548', 'dispatched', 'queue', 2, NULL, 'f592137a-1572-4752-bf1d-570f10a39180', 1799088659703, NULL, NULL, '"long and unwatched"', NULL);
INSERT INTO public.turns VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 2, 'queued', 'queued', 'queue', 2, NULL, NULL, 1799088659870, NULL, NULL, '"queued"', NULL);
INSERT INTO public.turns VALUES ('449ce3c4-e8d6-42aa-8999-83695c82492d', 1, 'workflow:done:1', 'ended', 'queue', 2, NULL, '36095314-4d3f-47d2-93f4-ce5dc5e1d2e2', 1799088660427, 1799088660530, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"done"', '"echo done"');
INSERT INTO public.turns VALUES ('5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f', 1, 'workflow:failed:1', 'ended', 'queue', 2, NULL, 'bedb18ba-ac28-4416-862a-4d821054fb11', 1799088660876, 1799088661062, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"failed"', '"echo failed"');
INSERT INTO public.turns VALUES ('c8d46c45-cc7d-4e94-8426-38f35bccd3e3', 1, 'workflow:nightly-20270104-185100-597e77:1', 'ended', 'queue', 2, NULL, '9ca85bdd-50fd-415a-93e4-a4d8a0046754', 1799088661398, 1799088661537, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"scheduled"', '"echo scheduled"');
INSERT INTO public.turns VALUES ('e03bfc2b-3140-4958-9166-94653e6b6562', 1, 'workflow:nightly-20270104-185100-597e77:2', 'dispatched', 'queue', 2, NULL, 'c4de299a-b7ca-4da2-b41d-5d99e06a79c0', 1799088662333, NULL, NULL, '"{\"message\":\"Ship scheduled?\",\"fields\":[]}"', NULL);
INSERT INTO public.turns VALUES ('d7683805-10ba-410e-a8f4-3763c8da5a00', 1, 'workflow:ship-03b87c1f58:1', 'ended', 'queue', 2, NULL, 'b6bc0c3e-aeca-41cd-9133-3ebfdf5557d0', 1799088664593, 1799088664645, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"typed"', '"echo typed"');
INSERT INTO public.turns VALUES ('41cefce3-162f-4f2b-b448-81fde9f01556', 1, 'task:first', 'dispatched', 'queue', 2, NULL, '21336187-05e9-4376-8207-80a54c219ad3', 1799088664837, NULL, NULL, '"long task"', NULL);
INSERT INTO public.turns VALUES ('c6c68ec5-cc9d-4130-913f-911a5f778761', 1, 'workflow:ship-03b87c1f58:2', 'dispatched', 'queue', 2, NULL, '84a25937-57e7-4b00-98db-ab2e090d4152', 1799088664951, NULL, NULL, '"{\"message\":\"Ship typed?\",\"fields\":[]}"', NULL);
INSERT INTO public.turns VALUES ('09cb0f82-6252-497f-80eb-b57cfd5c0383', 1, 'phone:bot:alice:1', 'ended', 'queue', 2, NULL, '924b57a3-5707-411b-9380-99ad5d2f903a', 1799088663926, 1799088665105, '{"kind":"completed","usage":{"inputTokens":7,"outputTokens":3}}', '"conduct"', '"echo conduct"');
INSERT INTO public.turns VALUES ('50d95735-bb6e-4f38-9b15-e829fc3765f2', 1, 'workflow:done:2', 'ended', 'queue', 2, NULL, 'a8c5da70-ed18-4389-ad92-f4965d452c74', 1799088661740, 1799088666716, '{"kind":"completed"}', '"{\"message\":\"Ship done?\",\"fields\":[]}"', '"The question was answered."');
INSERT INTO public.turns VALUES ('d1724886-5849-4b32-99ee-c91cd09914b7', 1, 'workflow:failed:2', 'ended', 'queue', 2, NULL, '421ddf1f-8fc7-484a-8da4-63229f57a720', 1799088662174, 1799088666931, '{"kind":"completed","refused":["Ship failed?"]}', '"{\"message\":\"Ship failed?\",\"fields\":[]}"', '"The question was denied."');
INSERT INTO public.unwatched_turns VALUES ('', '', 0, 0);
INSERT INTO public.unwatched_turns VALUES ('0c341064-b733-4f69-85e6-f7077184f101', '01a2e20a-5cb6-7e9f-864c-3d79f8b5d548', 1799088659638, 0);
INSERT INTO public.unwatched_turns VALUES ('0c341064-b733-4f69-85e6-f7077184f101', 'queued', 1799088659741, 0);
INSERT INTO public.workflow_history VALUES ('done', 1, '{"seq":1,"at":1799088659969,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:done:1","kind":"prompt"}]}');
INSERT INTO public.workflow_history VALUES ('failed', 1, '{"seq":1,"at":1799088660152,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:failed:1","kind":"prompt"}]}');
INSERT INTO public.workflow_history VALUES ('nightly-20270104-185100-597e77', 1, '{"seq":1,"at":1799088660527,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:nightly-20270104-185100-597e77:1","kind":"prompt"}]}');
INSERT INTO public.workflow_history VALUES ('done', 2, '{"seq":2,"at":1799088660680,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:done:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:done:1","kind":"prompt","ending":"done","duration":705}]}');
INSERT INTO public.workflow_history VALUES ('failed', 2, '{"seq":2,"at":1799088661348,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:failed:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:failed:1","kind":"prompt","ending":"done","duration":1179}]}');
INSERT INTO public.workflow_history VALUES ('nightly-20270104-185100-597e77', 2, '{"seq":2,"at":1799088661817,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:nightly-20270104-185100-597e77:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:nightly-20270104-185100-597e77:1","kind":"prompt","ending":"done","duration":1297}]}');
INSERT INTO public.workflow_history VALUES ('ship-03b87c1f58', 1, '{"seq":1,"at":1799088663805,"state":"running","value":"working","event":"xstate.init","started":[{"id":"0.(machine).working","key":"workflow:ship-03b87c1f58:1","kind":"prompt"}]}');
INSERT INTO public.workflow_history VALUES ('ship-03b87c1f58', 2, '{"seq":2,"at":1799088664684,"state":"running","value":"asking","event":"xstate.done.actor.0.(machine).working","started":[{"id":"0.(machine).asking","key":"workflow:ship-03b87c1f58:2","kind":"question"}],"ended":[{"id":"0.(machine).working","key":"workflow:ship-03b87c1f58:1","kind":"prompt","ending":"done","duration":917}]}');
INSERT INTO public.workflow_history VALUES ('done', 3, '{"seq":3,"at":1799088667104,"state":"stopping","value":"done","event":"xstate.done.actor.0.(machine).asking","ended":[{"id":"0.(machine).asking","key":"workflow:done:2","kind":"question","ending":"done","duration":6448}]}');
INSERT INTO public.workflow_history VALUES ('done', 4, '{"seq":4,"at":1799088667563,"state":"done","value":"done"}');
INSERT INTO public.workflow_history VALUES ('failed', 3, '{"seq":3,"at":1799088667716,"state":"stopping","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"}}');
INSERT INTO public.workflow_history VALUES ('failed', 4, '{"seq":4,"at":1799088667961,"state":"failed","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"}}');
INSERT INTO public.workflow_runs VALUES ('done', 'ship', 'done', 1799088659939, 1799088667553, '0d5e3d3caac8d8afd05692c4c777343ca46ffeec33fc1676e69898e7bd10eb2c', '{"id":"done","workflow":"ship","state":"done","value":"done","startedAt":1799088659939,"updatedAt":1799088667563,"endedAt":1799088667553,"isWorking":false,"seq":4}', '{"id":"done","workflow":"ship","cwd":"/WORK_DIR","state":"done","value":"done","startedAt":1799088659939,"updatedAt":1799088667563,"seq":4,"position":{"value":"done","context":"{\"task\":\"done\",\"work\":\"echo done\",\"by\":\"library\"}","history":{},"invokes":[],"delays":[]},"timers":[],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"449ce3c4-e8d6-42aa-8999-83695c82492d","options":{},"isReleased":true}],"countsFrom":1799088659939,"prompts":1,"transitions":3,"isWorking":false,"ending":"done","output":{"task":"done","work":"echo done","by":"library"},"endedAt":1799088667553}');
INSERT INTO public.workflow_runs VALUES ('nightly-20270104-185100-597e77', 'ship', 'running', 1799088660512, NULL, '9f169b4f2a476e998b4e02aeecde0f7f90585a82e3168b7618a4cf9ff0b471d3', '{"id":"nightly-20270104-185100-597e77","workflow":"ship","state":"running","value":"asking","startedAt":1799088660512,"updatedAt":1799088661817,"isWorking":false,"seq":2}', '{"id":"nightly-20270104-185100-597e77","workflow":"ship","cwd":"/WORK_DIR","starter":{"kind":"schedule"},"state":"running","value":"asking","startedAt":1799088660512,"updatedAt":1799088661817,"seq":2,"position":{"value":"asking","context":"{\"task\":\"scheduled\",\"work\":\"echo scheduled\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092261809}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"c8d46c45-cc7d-4e94-8426-38f35bccd3e3","options":{}}],"countsFrom":1799088660512,"prompts":1,"transitions":2,"isWorking":false}');
INSERT INTO public.workflow_runs VALUES ('ship-03b87c1f58', 'ship', 'running', 1799088663745, NULL, '761456282edc965b1543435da61aecf075a9bdc30b7a2f867658e57ea9f179d7', '{"id":"ship-03b87c1f58","workflow":"ship","state":"running","value":"asking","startedAt":1799088663745,"updatedAt":1799088664684,"isWorking":false,"seq":2}', '{"id":"ship-03b87c1f58","workflow":"ship","cwd":"/WORK_DIR","starter":{"kind":"chat","chat":{"platform":"phone","chat":"bob"},"isForOwners":true},"state":"running","value":"asking","startedAt":1799088663745,"updatedAt":1799088664684,"seq":2,"position":{"value":"asking","context":"{\"task\":\"typed\",\"work\":\"echo typed\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092264662}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"d7683805-10ba-410e-a8f4-3763c8da5a00","options":{}}],"countsFrom":1799088663745,"prompts":1,"transitions":2,"isWorking":false}');
INSERT INTO public.workflow_runs VALUES ('failed', 'ship', 'failed', 1799088660135, 1799088667961, '780b7cede4b6ca7120c5b61ca14ad8dd8ac04338700622da24be8d0c6282a209', '{"id":"failed","workflow":"ship","state":"failed","value":"asking","error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"},"startedAt":1799088660135,"updatedAt":1799088667961,"endedAt":1799088667961,"isWorking":false,"seq":4}', '{"id":"failed","workflow":"ship","cwd":"/WORK_DIR","state":"failed","value":"asking","startedAt":1799088660135,"updatedAt":1799088667961,"seq":4,"position":{"value":"asking","context":"{\"task\":\"failed\",\"work\":\"echo failed\"}","history":{},"invokes":["[\"(machine).asking\",\"0.(machine).asking\",\"question\"]"],"delays":["xstate.after.3600000.(machine).asking"]},"timers":[{"id":"xstate.after.3600000.(machine).asking","event":{"type":"xstate.after.3600000.(machine).asking"},"dueAt":1799092261314}],"origins":{},"lastSerial":2,"sessions":[{"name":"author","id":"5fe2ab6a-f46a-4d8a-b3f2-ddabefcf359f","options":{},"isReleased":true}],"countsFrom":1799088660135,"prompts":1,"transitions":2,"isWorking":false,"error":{"reason":"step_failed","message":"The step asking failed, and no onError took it: The question was declined.","step":"0.(machine).asking"},"ending":"failed","endedAt":1799088667961}');
INSERT INTO public.workflow_steps VALUES ('nightly-20270104-185100-597e77', 2, '{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship scheduled?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088661809,"session":"e03bfc2b-3140-4958-9166-94653e6b6562"}');
INSERT INTO public.workflow_steps VALUES ('ship-03b87c1f58', 2, '{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship typed?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088664662,"session":"c6c68ec5-cc9d-4130-913f-911a5f778761"}');
INSERT INTO public.workflow_steps VALUES ('failed', 2, '{"id":"0.(machine).asking","src":"question","kind":"question","input":{"message":"Ship failed?"},"inputCode":"({context})=>({message:`Ship ${context.task}?`})","serial":2,"startedAt":1799088661314,"session":"d1724886-5849-4b32-99ee-c91cd09914b7","result":{"ending":"failed","error":{"kind":"denied","message":"The question was declined."}}}');
INSERT INTO public.worktrees VALUES ('e3a807a4-0a07-44fa-a889-9543a317bdfb', '/STATE_DIR/worktrees/branch-a5cba9');
ALTER TABLE ONLY public.chat_conductors
    ADD CONSTRAINT chat_conductors_pkey PRIMARY KEY (platform, session_id);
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
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (group_id, session_id);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.offers
    ADD CONSTRAINT offers_pkey PRIMARY KEY (session_id);
ALTER TABLE ONLY public.output
    ADD CONSTRAINT output_pkey PRIMARY KEY (session_id, seq, part);
ALTER TABLE ONLY public.schedule_runs
    ADD CONSTRAINT schedule_runs_pkey PRIMARY KEY (schedule, id);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (child_id, turn);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (session_id, seq);
ALTER TABLE ONLY public.unwatched_turns
    ADD CONSTRAINT unwatched_turns_pkey PRIMARY KEY (session_id, turn);
ALTER TABLE ONLY public.workflow_history
    ADD CONSTRAINT workflow_history_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY public.workflow_runs
    ADD CONSTRAINT workflow_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workflow_steps
    ADD CONSTRAINT workflow_steps_pkey PRIMARY KEY (run, serial);
ALTER TABLE ONLY public.workflow_unclosed
    ADD CONSTRAINT workflow_unclosed_pkey PRIMARY KEY (session_id);
ALTER TABLE ONLY public.worktrees
    ADD CONSTRAINT worktrees_pkey PRIMARY KEY (session_id);
CREATE INDEX chat_inbox_aging ON public.chat_inbox USING btree (done_at) WHERE (done_at IS NOT NULL);
CREATE INDEX chat_inbox_edited ON public.chat_inbox USING btree (platform) WHERE (edit IS NOT NULL);
CREATE INDEX chat_inbox_open ON public.chat_inbox USING btree (platform, seq) WHERE (done_at IS NULL);
CREATE INDEX chat_outbox_aging ON public.chat_outbox USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX chat_outbox_failed ON public.chat_outbox USING btree (platform, ended_at) WHERE (state = 'failed'::text);
CREATE INDEX chat_outbox_posted ON public.chat_outbox USING btree (platform, chat, message_id, ended_at) WHERE (message_id IS NOT NULL);
CREATE INDEX chat_outbox_queue ON public.chat_outbox USING btree (platform, chat, seq, part) WHERE (state = 'pending'::text);
CREATE INDEX chat_outbox_replacing ON public.chat_outbox USING btree (platform, replaces, state) WHERE (replaces IS NOT NULL);
CREATE INDEX chat_outbox_reserved ON public.chat_outbox USING btree (platform, seq) WHERE (state = 'reserved'::text);
CREATE INDEX chat_outbox_uncertain ON public.chat_outbox USING btree (platform) WHERE (uncertain = 1);
CREATE INDEX members_label ON public.members USING btree (group_id, label);
CREATE INDEX members_session ON public.members USING btree (session_id);
CREATE INDEX notices_aging ON public.notices USING btree (sent_at);
CREATE INDEX schedule_runs_aging ON public.schedule_runs USING btree (aging_since);
CREATE INDEX schedule_runs_order ON public.schedule_runs USING btree (schedule, seq);
CREATE INDEX sessions_closed ON public.sessions USING btree (queue_at) WHERE (queue = 'closed'::text);
CREATE INDEX sessions_home ON public.sessions USING btree (home) WHERE ((queue <> 'closed'::text) AND (home IS NOT NULL));
CREATE INDEX sessions_name ON public.sessions USING btree (name, id);
CREATE UNIQUE INDEX sessions_open_name ON public.sessions USING btree (name) WHERE (queue <> 'closed'::text);
CREATE INDEX sessions_open_queue ON public.sessions USING btree (queue, home) WHERE (queue <> 'closed'::text);
CREATE INDEX sessions_origin ON public.sessions USING btree (origin) WHERE (queue <> 'closed'::text);
CREATE INDEX tasks_parent ON public.tasks USING btree (parent_id);
CREATE INDEX turns_aging ON public.turns USING btree (state, ended_at) WHERE (ended_at IS NOT NULL);
CREATE UNIQUE INDEX turns_id ON public.turns USING btree (id, session_id);
CREATE INDEX turns_unfinished ON public.turns USING btree (session_id) WHERE (state = ANY (ARRAY['queued'::text, 'dispatched'::text]));
CREATE INDEX workflow_runs_aging ON public.workflow_runs USING btree (ended_at, id);
CREATE INDEX workflow_runs_order ON public.workflow_runs USING btree (started_at, id);
CREATE INDEX worktrees_path ON public.worktrees USING btree (path);
