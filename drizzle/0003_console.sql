CREATE TABLE `sessions` (
	`id` text PRIMARY KEY NOT NULL,
	`tenant_id` text NOT NULL,
	`key_id` text,
	`address` text,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `sessions_by_expiry` ON `sessions` (`expires_at`);--> statement-breakpoint
CREATE TABLE `tallied` (
	`tenant_id` text PRIMARY KEY NOT NULL,
	`size` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `tallies` (
	`tenant_id` text NOT NULL,
	`agent_id` text NOT NULL,
	`hour` integer NOT NULL,
	`permitted` integer NOT NULL,
	`denied` integer NOT NULL,
	`let_through` integer NOT NULL,
	`first_seq` integer NOT NULL,
	`last_seq` integer NOT NULL,
	PRIMARY KEY(`tenant_id`, `agent_id`, `hour`)
);
--> statement-breakpoint
CREATE INDEX `ledger_refusals` ON `ledger` (`tenant_id`,`effective_verdict`,`seq`) WHERE verdict = 'deny' OR effective_verdict = 'deny';--> statement-breakpoint
CREATE INDEX `ledger_changes` ON `ledger` (`tenant_id`,`seq`) WHERE agent_id IS NULL AND permit_id IS NULL AND kind <> 'dry_run';