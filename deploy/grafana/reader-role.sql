-- A role that can read the `reporting` views and nothing else. Safe to run again, and needed again after an
-- upgrade that adds a view. Give it a password afterwards, in psql: \password signalbox_reader
do $$
begin
  create role signalbox_reader login connection limit 10;
exception when duplicate_object then
  null;
end
$$;

alter role signalbox_reader set default_transaction_read_only = on;
alter role signalbox_reader set statement_timeout = '30s';

grant usage on schema reporting to signalbox_reader;
grant select on all tables in schema reporting to signalbox_reader;
