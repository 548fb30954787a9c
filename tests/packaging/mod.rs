//! What stands between a user and the binary: the npm launcher, the installer and the GitHub Action.
//! `rehearsals/packages` tests the packages themselves.

mod action;
mod install;
mod launcher;
mod release;
