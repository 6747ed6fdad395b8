//! Judging what a call would do, and asking a person.

pub use toolyard_extension_api::{
    Action, ActionPolicy, Answers, ApprovalPolicy, ApprovalRequest, Approver, Asks, Assessment,
    CallsAreTheUsers, Concern, Decision, Effect, EffectKind, Form, FormReply, Grant, GrantScope, Grants,
    GuardedEffect, OpenQuestion, Permissions, Question, QuestionOption, Refusal, Resolution, SandboxMode,
    Standing, Subject, UserInput, Verdict,
};
