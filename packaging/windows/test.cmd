@echo off
rem Runs the tests in the environment that setup.cmd built. Arguments go to pytest.
setlocal
cd /d "%~dp0..\.."
if not defined VENV set "VENV=.venv"
"%VENV%\Scripts\python.exe" -m pytest %*
exit /b %errorlevel%
