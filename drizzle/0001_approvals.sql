CREATE TABLE `approvals` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`seq` integer NOT NULL,
	`binding` text NOT NULL,
	`agent_id` text NOT NULL,
	`state` text NOT NULL,
	`policy_version` integer NOT NULL,
	`created_at` integer NOT NULL,
	`expires_at` integer NOT NULL,
	`evaluation_id` text,
	`action` text NOT NULL,
	`requirement` text NOT NULL,
	`reviews` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE INDEX `approvals_in_order` ON `approvals` (`tenant_id`,`seq`);--> statement-breakpoint
CREATE INDEX `approvals_by_binding` ON `approvals` (`tenant_id`,`binding`,`seq`);--> statement-breakpoint
CREATE INDEX `approvals_by_state` ON `approvals` (`tenant_id`,`state`,`policy_version`,`expires_at`);--> statement-breakpoint
CREATE TABLE `exhibits` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`created_at` integer NOT NULL,
	`args` text,
	`findings` text,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE INDEX `exhibits_by_age` ON `exhibits` (`tenant_id`,`created_at`);--> statement-breakpoint
CREATE TABLE `policies` (
	`tenant_id` text NOT NULL,
	`id` text NOT NULL,
	`seq` integer NOT NULL,
	`version` integer NOT NULL,
	`hash` text NOT NULL,
	`created_at` integer NOT NULL,
	`document` text NOT NULL,
	PRIMARY KEY(`tenant_id`, `id`)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `policies_by_version` ON `policies` (`tenant_id`,`version`);--> statement-breakpoint
CREATE TABLE `secrets` (
	`tenant_id` text NOT NULL,
	`name` text NOT NULL,
	`sealed` text,
	PRIMARY KEY(`tenant_id`, `name`)
);
