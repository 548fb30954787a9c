#!/bin/sh
exec node /outcome/run.js "$@"
