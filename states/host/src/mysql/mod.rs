//! `mysql_*`, for MySQL and MariaDB, through the `mysql` program.

pub mod database;
pub mod grants;
pub mod user;

mod session;
