CREATE TABLE `agents` (
	`tenant_id` text NOT NULL,
	`agent_id` text NOT NULL,
	`id` text NOT NULL,
	`seq` integer NOT NULL,
	`status` text NOT NULL,
	`agent_type` text NOT NULL,
	`is_root` integer NOT NULL,
	`restricted_scopes` text NOT NULL,
	`public_key` text NOT NULL,
	`did` text,
	`name` text,
	`metadata` text,
	`created_at` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `agent_id`)
);
--> statement-breakpoint
CREATE INDEX `agents_in_order` ON `agents` (`tenant_id`,`seq`);--> statement-breakpoint
CREATE TABLE `api_keys` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`seq` integer NOT NULL,
	`hash` text NOT NULL,
	`role` text NOT NULL,
	`agent_id` text,
	`name` text,
	`created_at` integer NOT NULL,
	`revoked_at` integer,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `api_keys_hash_unique` ON `api_keys` (`hash`);--> statement-breakpoint
CREATE INDEX `api_keys_in_order` ON `api_keys` (`tenant_id`,`seq`);--> statement-breakpoint
CREATE TABLE `delegations` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`seq` integer NOT NULL,
	`parent_agent_id` text NOT NULL,
	`child_agent_id` text NOT NULL,
	`parent_delegation_id` text,
	`depth` integer NOT NULL,
	`max_depth` integer NOT NULL,
	`spend_limit` integer,
	`spend_period` text,
	`period_start` integer NOT NULL,
	`spend_used` integer NOT NULL,
	`spend_overrun` integer NOT NULL,
	`human` text,
	`created_at` integer NOT NULL,
	`expires_at` integer,
	`revoked_at` integer,
	`scope` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `id`),
	CONSTRAINT "spend_within_limit" CHECK(spend_used - spend_overrun <= spend_limit)
);
--> statement-breakpoint
CREATE INDEX `delegations_in_order` ON `delegations` (`tenant_id`,`seq`);--> statement-breakpoint
CREATE INDEX `delegations_received` ON `delegations` (`tenant_id`,`child_agent_id`);--> statement-breakpoint
CREATE INDEX `delegations_given` ON `delegations` (`tenant_id`,`parent_agent_id`);--> statement-breakpoint
CREATE TABLE `ledger` (
	`tenant_id` text NOT NULL,
	`seq` integer NOT NULL,
	`id` text NOT NULL,
	`time` integer NOT NULL,
	`kind` text NOT NULL,
	`agent_id` text,
	`verdict` text,
	`effective_verdict` text,
	`permit_id` text,
	`nodes` text NOT NULL,
	`jws` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `seq`)
);
--> statement-breakpoint
CREATE INDEX `ledger_by_id` ON `ledger` (`id`);--> statement-breakpoint
CREATE INDEX `ledger_decisions` ON `ledger` (`tenant_id`,`agent_id`,`seq`) WHERE agent_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `ledger_denials` ON `ledger` (`tenant_id`,`agent_id`,`seq`) WHERE verdict = 'deny';--> statement-breakpoint
CREATE UNIQUE INDEX `ledger_once_a_permit` ON `ledger` (`tenant_id`,`permit_id`,`kind`) WHERE permit_id IS NOT NULL;--> statement-breakpoint
CREATE TABLE `modes` (
	`tenant_id` text NOT NULL,
	`workflow_id` text NOT NULL,
	`mode` text NOT NULL,
	`updated_at` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `workflow_id`)
);
--> statement-breakpoint
CREATE TABLE `replays` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`request_digest` text NOT NULL,
	`created_at` integer NOT NULL,
	`answer` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE TABLE `signing_keys` (
	`generation` integer PRIMARY KEY NOT NULL,
	`kid` text NOT NULL,
	`public_key` text NOT NULL,
	`sealed_seed` text,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `tenants` (
	`tenant_id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`email` text NOT NULL,
	`status` text NOT NULL,
	`settings` text NOT NULL,
	`kid` text NOT NULL,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tenants_email_unique` ON `tenants` (`email`);--> statement-breakpoint
CREATE TABLE `waiting` (
	`tenant_id` text NOT NULL,
	`writer` text NOT NULL,
	`until` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `writer`)
);
--> statement-breakpoint
CREATE TRIGGER `ledger_no_update` BEFORE UPDATE ON `ledger`
BEGIN SELECT RAISE(ABORT, 'append-only constraint failed'); END;
--> statement-breakpoint
CREATE TRIGGER `ledger_no_delete` BEFORE DELETE ON `ledger`
BEGIN SELECT RAISE(ABORT, 'append-only constraint failed'); END;
